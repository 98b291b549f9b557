/* Choosing the shapes of chunks and shards. */
#ifndef SLAB_RECHUNK_PLAN_CHUNKING_H
#define SLAB_RECHUNK_PLAN_CHUNKING_H

#include "rechunk/output.h"

/* Sets the shapes of chunks and shards. Dimensions that are left out bring a chunk to at most
 * `goal` bytes, and have one size in all arrays. */
SLAB_CHECK slab_status slab_outputs_chunk(slab_outputs *outputs,
                                          const slab_rechunk_options *options, int64_t goal,
                                          slab_error *err);

#endif
