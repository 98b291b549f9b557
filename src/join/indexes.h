/* The different values that one coordinate has among the sources, with keys that compare them. */
#ifndef SLAB_JOIN_INDEXES_H
#define SLAB_JOIN_INDEXES_H

#include "join/internal.h"

typedef struct slab_join_index {
    slab_join_segment **variants; /* in the order of the target's variables */
    size_t count;                 /* if 1, nothing was read and there are no keys */
    size_t *variant_of;           /* for each of the target's variables */
} slab_join_index;

/* Whether all its variables are the coordinate of their dimension, or with `or_scalar` a single
 * value, and hold labels of one kind that can be read. */
bool slab_join_is_index(const slab_join_var *target, bool or_scalar);

/* Labels that are the same but for rounding get one key. */
SLAB_CHECK slab_status slab_join_index_load(slab_join_state *state, const slab_join_var *target,
                                            slab_join_index *out, slab_error *err);

#endif
