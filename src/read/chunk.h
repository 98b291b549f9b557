/* A chunk that a selection touches: its cache keys, and storing its values in the result. */
#ifndef SLAB_READ_CHUNK_H
#define SLAB_READ_CHUNK_H

#include "codec/blosc_decode.h"
#include "codec/decode.h"
#include "read/open_object.h"

typedef enum slab_chunk_units {
    SLAB_CHUNK_WHOLE,
    SLAB_CHUNK_BLOCKS,
    SLAB_CHUNK_RUNS,  /* exactly the selected bytes, which are never cached */
    SLAB_CHUNK_PIECES /* aligned runs, which are */
} slab_chunk_units;

/* A chunk that the selection touches. It holds a reference to its object. */
typedef struct slab_chunk_read {
    struct slab_chunk_read *next; /* in its unit list */
    slab_part_read *part_read;
    slab_chunk_location location;
    slab_chunk_pipeline pipeline;
    slab_decode_requirements needs;
    slab_chunk_units units;
    slab_blocks blocks;
    int64_t elements;
    int64_t last_within; /* the position of the last element that does not overhang the array */
    slab_loop_nest nest;
    int64_t *cell; /* its cell's position in the grid, for messages */
    slab_loop loops[];
} slab_chunk_read;

/* NULL without memory. */
slab_chunk_read *slab_chunk_new(slab_part_read *part_read, const slab_box_selection *selected,
                                const int64_t *cell, slab_chunk_location location);
void slab_chunk_free(slab_chunk_read *chunk);
/* Identifies `size` bytes at `at` of the decoded chunk, but for the object's version. */
slab_hash slab_chunk_hash(const slab_chunk_read *chunk, uint64_t at, uint64_t size);
/* How the cache knows `size` bytes at `at` of the decoded chunk. False if they are not cached. */
bool slab_chunk_cache_key(const slab_chunk_read *chunk, uint64_t at, uint64_t size,
                          slab_cache_key *unit);
/* slab_scatter for decoded bytes at `at`, if the read has a result. */
SLAB_CHECK slab_status slab_chunk_store(const slab_chunk_read *chunk, slab_decoded view,
                                        uint64_t at, uint64_t size, slab_error *err);
/* The same for a hit on the unit at `at`. */
SLAB_CHECK slab_status slab_chunk_store_hit(const slab_chunk_read *chunk, const slab_cache_ref *hit,
                                            uint64_t at, slab_error *err);
/* Passes `rc` on, with context, unless it says that the chunk's object does not exist and that
 * means fill: then it stores the fill. */
SLAB_CHECK slab_status slab_chunk_failed(const slab_chunk_read *chunk, slab_status rc,
                                         slab_error *err);

static inline uint64_t slab_chunk_item_size(const slab_chunk_read *chunk)
{
    return chunk->part_read->part->layout->type.size;
}

static inline uint64_t slab_chunk_budget(const slab_chunk_read *chunk)
{
    return slab_budget_limit(chunk->part_read->op->engine.budget);
}

#endif
