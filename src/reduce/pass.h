/* One pass over a region: a scan whose tasks each sum one segment of one column. */
#ifndef SLAB_REDUCE_PASS_H
#define SLAB_REDUCE_PASS_H

#include "reduce/plan.h"
#include "reduce/results.h"
#include "reduce/values.h"

/* Sees each box once its values are real, on any thread. `room` is as large as the box. */
typedef slab_status (*slab_reduce_box_fn)(void *arg, const slab_reduce_values *values, void *room,
                                          slab_error *err);

typedef struct slab_reduce_pass {
    slab_reduce_plan *plan;
    slab_scan_grid columns;
    size_t tasks; /* numbered by column, and then by segment */
    slab_arena arena;
    slab_workbuf *merged;

    /* The caller sets those that it wants. Without `results` or `sums`, nothing is summed. */
    const slab_reduce_results *results;
    uint8_t *sums; /* receives each task's, end to end, unmerged */
    slab_reduce_box_fn inspect;
    void *inspect_arg;
} slab_reduce_pass;

/* Release the pass also after a failure. */
SLAB_CHECK slab_status slab_reduce_pass_init(slab_reduce_pass *pass, slab_reduce_plan *plan,
                                             const slab_box *region, slab_error *err);
void slab_reduce_pass_release(slab_reduce_pass *pass);

/* Runs the tasks from `first` up to `stop`. */
SLAB_CHECK slab_status slab_reduce_pass_run(slab_reduce_pass *pass, size_t first, size_t stop,
                                            slab_error *err);
/* The three together, for all tasks. */
SLAB_CHECK slab_status slab_reduce_pass_over(slab_reduce_plan *plan, const slab_box *region,
                                             const slab_reduce_results *results,
                                             slab_reduce_box_fn inspect, void *arg,
                                             slab_error *err);

/* The bytes of a task's sums. */
size_t slab_reduce_pass_sums_size(const slab_reduce_pass *pass, size_t task);
/* Merges the sums of the next task, which ran elsewhere, and stores the results that are complete.
 */
void slab_reduce_pass_merge(const slab_reduce_pass *pass, size_t task, const double *sums);

#endif
