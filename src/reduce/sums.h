/* The sums of one group over the cells of a column: the spec's planes, one after the other. */
#ifndef SLAB_REDUCE_SUMS_H
#define SLAB_REDUCE_SUMS_H

#include "reduce/results.h"
#include "reduce/values.h"

/* In doubles. */
static inline size_t slab_sums_size(const slab_reduce_spec *spec, int64_t cells)
{
    return (size_t)cells * (size_t)spec->plane_count;
}

void slab_sums_clear(const slab_reduce_spec *spec, double *sums, int64_t cells);
/* Adds a box to the sums of its groups, where group g's are number places[g] at `sums`. Leaves the
 * values real. */
void slab_sums_add(const slab_reduce_spec *spec, const slab_reduce_order *order,
                   slab_reduce_values *values, const slab_box *column, double *sums,
                   const int32_t *places);
void slab_sums_merge(const slab_reduce_spec *spec, double *sums, const double *later,
                     int64_t cells);
/* Stores every statistic but the quantile. */
void slab_sums_finish(const slab_reduce_spec *spec, const double *sums, const slab_box *column,
                      int32_t group, const slab_reduce_results *results);

#endif
