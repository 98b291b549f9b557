/* Shard indexes. */
#ifndef SLAB_CODEC_SHARD_H
#define SLAB_CODEC_SHARD_H

#include "codec/chain.h"

/* Whether `order` is NULL or a permutation of `rank` axes. */
bool slab_order_valid(const uint8_t *order, int rank);
/* As slab_chain_valid, for the index of a grid of `rank` axes. */
bool slab_shard_index_valid(const slab_shard_index *index, int rank);
/* The stored size of the index of a shard with `count` inner chunks. */
uint64_t slab_shard_index_size(const slab_shard_index *index, uint64_t count);
/* Verifies stored index bytes and turns them, in place, into 2 * count native integers at the start
 * of `bytes`. An absent chunk has both UINT64_MAX. */
SLAB_CHECK slab_status slab_shard_index_decode(const slab_shard_index *index, uint64_t count,
                                               uint8_t *bytes, slab_error *err);

#endif
