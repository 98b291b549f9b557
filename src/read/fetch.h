/* One task's units, all of one object: from the cache where they are there, else fetched in merged
 * ranges, decoded, offered to the cache and stored. */
#ifndef SLAB_READ_FETCH_H
#define SLAB_READ_FETCH_H

#include "read/chunk.h"

/* What is fetched, decoded and cached as one. */
typedef struct slab_decode_unit {
    slab_chunk_read *chunk;
    uint64_t offset; /* in the object */
    uint64_t length; /* may be SLAB_WHOLE_OBJECT */
    uint64_t at;     /* in the decoded chunk, in bytes */
    uint64_t size;
} slab_decode_unit;

SLAB_CHECK slab_status slab_fetch_units(const slab_decode_unit *units, size_t count,
                                        slab_error *err);

#endif
