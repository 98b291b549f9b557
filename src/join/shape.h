/* What a target looks like once a sequence of its input variables is joined. */
#ifndef SLAB_JOIN_SHAPE_H
#define SLAB_JOIN_SHAPE_H

#include "join/internal.h"

typedef struct slab_join_shape {
    slab_join_state *state;
    const slab_join_sequence *sequence; /* its inputs' `current` are the input variables to join */
    slab_arena *arena;
    const slab_join_input_var *model; /* the first */
    slab_var var;                     /* all but its parts */
    bool decoded;                     /* the input variables are stored differently */
    bool widened;                     /* their strings differ in length */
} slab_join_shape;

static inline slab_join_input_var *slab_join_run_var(const slab_join_run *run)
{
    return run->segment->input->current;
}

/* Fills in the rest from `plan`, `sequence` and `arena`, or refuses the input variables. */
SLAB_CHECK slab_status slab_join_shape_describe(slab_join_shape *self, slab_error *err);

#endif
