/* What a column looks like once a series of its copies is joined. */
#ifndef SLAB_JOIN_SHAPE_H
#define SLAB_JOIN_SHAPE_H

#include "join/internal.h"

typedef struct slab_join_shape {
    slab_join_state *plan;
    const slab_join_sequence *series; /* its members' `current` are the copies to join */
    slab_arena *arena;
    const slab_join_input_var *model; /* the first */
    slab_var var;                     /* all but its parts */
    bool decoded;                     /* the copies are stored differently */
    bool widened;                     /* their strings differ in length */
} slab_join_shape;

static inline slab_join_input_var *slab_run_copy(const slab_join_run *run)
{
    return run->track->member->current;
}

/* Fills in the rest from `plan`, `series` and `arena`, or refuses the copies. */
SLAB_CHECK slab_status slab_join_shape_describe(slab_join_shape *self, slab_error *err);

/* Refuses `a` and `b` because their dimensions differ in name or length. */
slab_status slab_refuse_shapes(const slab_join_input_var *a, const slab_join_input_var *b,
                               slab_error *err);

#endif
