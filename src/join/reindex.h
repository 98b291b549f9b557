/* Showing an input's variables in another order, without reading them. */
#ifndef SLAB_JOIN_REINDEX_H
#define SLAB_JOIN_REINDEX_H

#include "join/internal.h"

/* Gives `own` the order of dimensions that `model` has, if they are the same ones. */
SLAB_CHECK slab_status slab_join_transpose(slab_join_state *state, slab_join_input_var *own,
                                           const slab_join_input_var *model, slab_error *err);

/* Takes the positions in `list`, which may be SLAB_NO_POSITION, from every other variable along the
 * dimension of `index`. */
SLAB_CHECK slab_status slab_join_reindex(slab_join_state *state, const slab_join_input_var *index,
                                         const int64_t *list, int64_t length, slab_error *err);

/* Reverses a segment's keys, and all its variables along the joining dimension. */
SLAB_CHECK slab_status slab_join_reverse(slab_join_state *state, slab_join_segment *segment,
                                         slab_error *err);

#endif
