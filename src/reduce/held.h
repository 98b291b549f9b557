/* The quantiles of a column whose values are all in memory. */
#ifndef SLAB_REDUCE_HELD_H
#define SLAB_REDUCE_HELD_H

#include "reduce/results.h"

/* What every column needs: the places of each group among the labels, and the order of `q`. */
typedef struct slab_held_groups {
    int64_t *places;
    int64_t *from; /* for each group, and one more */
    size_t *rising;
} slab_held_groups;

SLAB_CHECK slab_status slab_held_groups_init(slab_held_groups *groups, slab_reduce_spec *spec,
                                             slab_error *err);

/* The order of a held column's axes, from slowest to fastest. Of the reduced ones, those with
 * labels or a window go first. The kept ones are last if the source has them so, and else first. */
void slab_held_axis_order(const slab_reduce_spec *spec, int *order);
void slab_held_strides(const slab_reduce_spec *spec, const slab_box *column, int64_t *strides);

/* What one task of slab_held_quantiles takes from the budget, if no group has more `members`. */
uint64_t slab_held_task_bytes(const slab_reduce_spec *spec, int64_t members);

/* `values` are real, of the size that is loaded. */
SLAB_CHECK slab_status slab_held_quantiles(const slab_engine *engine, const slab_reduce_spec *spec,
                                           const slab_held_groups *groups, const slab_box *column,
                                           const void *values, uint64_t task_bytes,
                                           const slab_reduce_results *results, slab_error *err);

#endif
