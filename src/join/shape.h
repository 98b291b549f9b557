/* What a column looks like once a series of its copies is joined. */
#ifndef SLAB_JOIN_SHAPE_H
#define SLAB_JOIN_SHAPE_H

#include "join/internal.h"

typedef struct slab_joining {
    slab_plan *plan;
    const slab_series *series; /* its members' `current` are the copies to join */
    slab_arena *arena;
    const slab_copy *model; /* the first */
    slab_var var;           /* all but its parts */
    bool decoded;           /* the copies are stored differently */
    bool widened;           /* their strings differ in length */
} slab_joining;

static inline slab_copy *slab_run_copy(const slab_run *run)
{
    return run->track->member->current;
}

/* Fills in the rest from `plan`, `series` and `arena`, or refuses the copies. */
SLAB_CHECK slab_status slab_joining_describe(slab_joining *self, slab_error *err);

/* Refuses `a` and `b` because their dimensions differ in name or length. */
slab_status slab_refuse_shapes(const slab_copy *a, const slab_copy *b, slab_error *err);

#endif
