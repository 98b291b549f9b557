/* Chunks of variable-length elements. They are decoded whole and never cached. */
#ifndef SLAB_READ_STRING_CHUNK_H
#define SLAB_READ_STRING_CHUNK_H

#include "read/chunk.h"

/* The caller adds the chunk to a failure's message. */
SLAB_CHECK slab_status slab_string_chunk_read(slab_chunk_read *chunk, slab_error *err);

#endif
