/* Removing what rechunks wrote to a target, and nothing else. */
#ifndef SLAB_RECHUNK_TARGET_DISCARD_H
#define SLAB_RECHUNK_TARGET_DISCARD_H

#include "rechunk/writer.h"

/* Removes the store or chunks that were written in place under a journal with this `body`. */
SLAB_CHECK slab_status slab_writer_clear(slab_writer *writer, slab_cursor body, slab_error *err);
/* Removes this writer's result, finished or not, unless it was only reused. */
SLAB_CHECK slab_status slab_writer_discard(slab_writer *writer, slab_error *err);

#endif
