/* Joining variables that cover different steps. */
#ifndef SLAB_JOIN_PAD_H
#define SLAB_JOIN_PAD_H

#include "join/internal.h"

/* The joined targets and the segments of one group. */
typedef struct slab_join_scope {
    slab_join_state *state;
    slab_join_var **targets;
    size_t target_count;
    slab_join_segment **segments; /* those that are not empty */
    size_t segment_count;
    slab_join_sequence **sequences;
    size_t sequence_count;
    slab_join_key_rule rule;
} slab_join_scope;

/* Finds the steps of the result, as `*all`, and gives each target sequences that span them, with
 * gaps where it has no source. */
SLAB_CHECK slab_status slab_join_pad(slab_join_scope *scope, slab_join_sequence *all,
                                     slab_error *err);

#endif
