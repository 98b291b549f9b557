/* Chunk tables, shard indexes and block tables: loaded once, and kept in the cache. */
#ifndef SLAB_READ_INDEX_CACHE_H
#define SLAB_READ_INDEX_CACHE_H

#include "read/open_object.h"

typedef struct slab_cached_index {
    const void *data;
    size_t size;
    const slab_engine *engine;
    slab_cache_ref ref;
    void *own;
    uint64_t reserved;
    /* A chunk table that would crowd the budget is in a file, of which `own` holds a page. */
    slab_spill *spill;
    uint64_t count;
    uint64_t page_start;
} slab_cached_index;

/* Call these holding nothing, and release the table, even after a failure, before waiting again.
 * Those that take a location measure it. */

/* The slab_entries of an HDF5 or INDEXED map. */
SLAB_CHECK slab_status slab_chunk_table_get(const slab_part_read *part_read,
                                            slab_cached_index *table, slab_error *err);
/* One page of an ICECHUNK map. */
SLAB_CHECK slab_status slab_chunk_page_get(const slab_part_read *part_read, int64_t page,
                                           slab_cached_index *table, slab_error *err);
/* The entry of a cell, or NULL. It is valid until the next call. */
SLAB_CHECK slab_status slab_chunk_table_find(slab_cached_index *table, uint64_t cell,
                                             const slab_entry **out, slab_error *err);
/* An offset and a length for each of `count` inner chunks. */
SLAB_CHECK slab_status slab_shard_index_get(slab_chunk_location *location,
                                            const slab_shard_index *index, uint64_t count,
                                            slab_cached_index *table, slab_error *err);
/* A slab_blocks for a chunk that decodes to `size`, and then its slab_block_ranges. */
SLAB_CHECK slab_status slab_block_table_get(slab_chunk_location *location, uint64_t size,
                                            slab_cached_index *table, slab_error *err);
void slab_cached_index_release(slab_cached_index *table);

/* Fails if a Zarr array is not as it was when it was indexed. A server is asked once an opening. */
SLAB_CHECK slab_status slab_metadata_check(const slab_part_read *part_read, slab_error *err);

#endif
