/* A join along several dimensions: one step for each, on the results of the step before. */
#ifndef SLAB_JOIN_LEVELS_H
#define SLAB_JOIN_LEVELS_H

#include "join/internal.h"

typedef struct slab_join_levels {
    size_t count;                         /* at least 1 */
    const char *dims[SLAB_MAX_JOIN_DIMS]; /* in the order of the steps; NULL only merges */
    bool found;                           /* the caller did not name them */
    bool incomplete;                      /* nested lists have lost sources */
    /* By the index of an input, its place along each. Inputs meet in a step if they have the same
     * places along all later dimensions. Unused if there is only one. */
    int64_t (*places)[SLAB_MAX_JOIN_DIMS];
} slab_join_levels;

/* Leaves the state's inputs in any order, and some released. */
SLAB_CHECK slab_status slab_join_levels_run(slab_join_state *state, const slab_join_levels *levels,
                                            slab_manifest **out, slab_error *err);

#endif
