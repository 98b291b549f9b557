/* What strings of variable length will take, which no metadata says. */
#ifndef SLAB_RECHUNK_STRINGS_H
#define SLAB_RECHUNK_STRINGS_H

#include "rechunk/output.h"

/* Sets `string_bytes` and `string_reads` from samples, which are the same in every process. */
SLAB_CHECK slab_status slab_output_measure_strings(const slab_engine *engine,
                                                   const slab_manifest *manifest,
                                                   slab_output *output, slab_error *err);

#endif
