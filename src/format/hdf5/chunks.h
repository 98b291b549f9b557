/* Chunk indexes: from where a dataset says its chunks are listed, to a table of them. */
#ifndef SLAB_FORMAT_HDF5_CHUNKS_H
#define SLAB_FORMAT_HDF5_CHUNKS_H

#include "format/hdf5/structures.h"
#include "manifest/manifest.h"

/* Of one variable in one file. */
#define H5_MAX_CHUNKS ((size_t)100000000)

/* The numbers are the format's, and are stored in recipes. */
typedef enum h5_index_kind {
    H5_INDEX_BTREE1 = 0,
    H5_INDEX_SINGLE = 1,
    H5_INDEX_IMPLICIT = 2,
    H5_INDEX_FIXED_ARRAY = 3,
    H5_INDEX_EXTENSIBLE_ARRAY = 4,
    H5_INDEX_BTREE2 = 5
} h5_index_kind;

typedef struct h5_index {
    h5_index_kind kind;
    uint64_t address;
    uint64_t chunk_size;   /* decoded bytes */
    bool raw_edges;        /* chunks that overhang the extent are stored without filters */
    const uint64_t *limit; /* the shape that the dataset may grow to; H5_UNDEFINED if unlimited */
} h5_index;

/* How many of the chain's last steps are the dataset's filters. */
static inline int h5_filter_count(slab_chain chain)
{
    int own = 0;
    while (own < chain.count && (chain.steps[own].id == SLAB_CODEC_TEXT_PADDING ||
                                 chain.steps[own].id == SLAB_CODEC_PRECISION))
        own++;
    return chain.count - own;
}

/* An entry's `skip`, from a chunk's filter mask. */
static inline uint32_t h5_steps_skipped(slab_chain chain, uint32_t mask)
{
    int filters = h5_filter_count(chain);
    return (mask & (((uint32_t)1 << filters) - 1)) << (chain.count - filters);
}

/* Makes `part` load its table from `index` when that is needed. The recipe goes into `arena`. */
SLAB_CHECK slab_status slab_h5_defer_table(h5_file *file, const h5_index *index, slab_arena *arena,
                                           slab_part *part);
/* slab_hdf5_table on a file that is open. Takes the file's geometry from the recipe. */
SLAB_CHECK slab_status slab_h5_load_table(h5_file *file, const slab_part *part,
                                          slab_entry **entries, size_t *count);

/* `element` is a chunk's address and, if the dataset has filters, its size and filter mask. */
typedef slab_status (*h5_element_fn)(void *arg, uint64_t number, slab_cursor element);

/* Each visits the elements that have storage, in no promised order. */
SLAB_CHECK slab_status slab_h5_fixed_array(h5_file *file, uint64_t address, h5_element_fn visit,
                                           void *arg);
SLAB_CHECK slab_status slab_h5_extensible_array(h5_file *file, uint64_t address,
                                                h5_element_fn visit, void *arg);

#endif
