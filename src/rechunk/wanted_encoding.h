/* The `encoding` that the caller asks for, variable by variable. */
#ifndef SLAB_RECHUNK_WANTED_ENCODING_H
#define SLAB_RECHUNK_WANTED_ENCODING_H

#include "rechunk/output.h"

/* Applies the JSON object `encoding`, which may be NULL, to the outputs that it names. */
SLAB_CHECK slab_status slab_outputs_apply_encoding(slab_outputs *outputs, const char *encoding,
                                                   slab_arena *arena, slab_error *err);

#endif
