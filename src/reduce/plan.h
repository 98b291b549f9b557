/* How a reduction fits in the budget.
 *
 * A column is a box that is whole along the reduced axes. A task sums one segment of one column. */
#ifndef SLAB_REDUCE_PLAN_H
#define SLAB_REDUCE_PLAN_H

#include "reduce/order.h"

#include <stdatomic.h>

typedef enum slab_reduce_method {
    SLAB_REDUCE_STREAM,   /* there is no quantile */
    SLAB_REDUCE_MEMORY,   /* columns of whole chunks fit */
    SLAB_REDUCE_REREAD,   /* narrower ones do, and chunks are decoded for each */
    SLAB_REDUCE_SCRATCH,  /* one pass sorts the values into such columns on disk */
    SLAB_REDUCE_HISTOGRAM /* not even one cell fits: each pass finds more bits of the answer */
} slab_reduce_method;

typedef struct slab_reduce_plan {
    slab_reduce_spec spec;
    slab_reduce_order order; /* unset if `empty` */
    bool empty;              /* there are no values */
    slab_engine engine;
    uint64_t memory; /* that was planned for; it alone decides `column` */

    int64_t column[SLAB_MAX_RANK];
    int64_t box[SLAB_MAX_RANK]; /* the most that is loaded at once */
    uint64_t box_bytes;
    uint64_t sums_bytes;   /* of a task */
    uint64_t task_bytes;   /* all that it needs */
    uint64_t merged_bytes; /* of the slots of a column */
    uint64_t reads;
    size_t width;

    slab_reduce_method method;
    int64_t held[SLAB_MAX_RANK]; /* the shape of the columns whose quantiles are found together */
    uint64_t held_bytes;
    uint64_t select_bytes; /* for the tasks that select from them */
    int digit_bits;        /* of a histogram */
    uint64_t scratch_bytes;
    double passes;

    _Atomic uint64_t done; /* bytes, for progress */
    uint64_t total;
} slab_reduce_plan;

/* Release the plan's spec also after a failure. */
SLAB_CHECK slab_status slab_reduce_plan_init(slab_reduce_plan *plan, const slab_engine *engine,
                                             const slab_reduction *asked,
                                             const slab_scan_view *view, slab_error *err);
/* All that it reserves. */
uint64_t slab_reduce_plan_need(const slab_reduce_plan *plan);
/* Calls the progress function. */
SLAB_CHECK slab_status slab_reduce_report(const slab_reduce_plan *plan, slab_error *err);

/* The most members that a group has. */
int64_t slab_reduce_most_members(const slab_reduce_spec *spec);

#endif
