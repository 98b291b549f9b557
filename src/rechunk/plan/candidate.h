/* A way to write one array, and the state that the search for the best shares with its pricing. */
#ifndef SLAB_RECHUNK_PLAN_CANDIDATE_H
#define SLAB_RECHUNK_PLAN_CANDIDATE_H

#include "rechunk/plan/plan.h"
#include "rechunk/plan/read_chunk.h"

#define SLAB_SMALLEST_BOX (4 * SLAB_MIB) /* unless memory is short */

/* Steps before they are tiled. */
typedef struct slab_rechunk_candidate {
    size_t count;
    slab_rechunk_step steps[SLAB_MAX_PASSES];
    int64_t boxes[SLAB_MAX_PASSES][SLAB_MAX_RANK];
    double cost;
} slab_rechunk_candidate;

typedef struct slab_search {
    const slab_output *output;
    const slab_rechunk_resources *machine;
    slab_compressor compressor;
    slab_read_chunk read_chunk;
    slab_memory_estimate estimate;
    int rank;
    int64_t extent[SLAB_MAX_RANK]; /* the shape, in whole shards if there are any */
    double bytes;
    uint64_t room;
    bool minimal_buffers; /* leave all the room there is to boxes */
    slab_rechunk_candidate *best;
} slab_search;

#endif
