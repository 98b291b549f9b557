/* A large compressed chunk, decoded front to back in pieces and only as far as it is needed. The
 * pieces are its cache units. */
#ifndef SLAB_READ_STREAMED_H
#define SLAB_READ_STREAMED_H

#include "read/chunk.h"

/* The caller adds the chunk to a failure's message. */
SLAB_CHECK slab_status slab_streamed_read(slab_chunk_read *chunk, slab_error *err);
/* The budget that streaming a chunk takes, if its first bytes are `head`. */
uint64_t slab_streamed_cost(const slab_chunk_pipeline *pipeline, const uint8_t *head, size_t got);

#endif
