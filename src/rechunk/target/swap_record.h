/* All that a swap needs, as the journal holds it. */
#ifndef SLAB_RECHUNK_TARGET_SWAP_RECORD_H
#define SLAB_RECHUNK_TARGET_SWAP_RECORD_H

#include "rechunk/metadata.h"
#include "rechunk/target/nodes.h"

/* The new store under one set of chunk keys. */
typedef struct slab_swap_store {
    slab_target_nodes nodes;
    slab_documents documents;
} slab_swap_store;

/* Zero-initialise, and release after a failure as well. */
typedef struct slab_swap_record {
    uint64_t chunk_count; /* of the new store */
    slab_target_nodes old;
    slab_swap_store temporary; /* always Zarr 3, so its root is its last document */
    slab_swap_store final;
} slab_swap_record;

void slab_swap_record_encode(const slab_swap_record *record, slab_buf *out);
SLAB_CHECK slab_status slab_swap_record_decode(slab_cursor from, slab_swap_record *out,
                                               slab_error *err);
void slab_swap_record_release(slab_swap_record *record);

#endif
