/* Reductions: sums, moments, extremes and quantiles over some axes, by groups, in one pass.
 *
 * spec.h says what is computed, order.h in which order, and plan.h within what memory. pass.h is
 * the scan, sums.h its arithmetic, and quantile.h what quantiles add to it. */
#ifndef SLAB_REDUCE_REDUCE_H
#define SLAB_REDUCE_REDUCE_H

#include "reduce/plan.h"

/* These are slab_reduce, slab_reduce_explain, slab_reduce_part and slab_reduce_merge. A plan serves
 * one call. */
SLAB_CHECK slab_status slab_reduce_run_all(slab_reduce_plan *plan, slab_error *err);
SLAB_CHECK slab_status slab_reduce_describe(slab_reduce_plan *plan, slab_reduce_cost *cost,
                                            slab_error *err);
SLAB_CHECK slab_status slab_reduce_run_part(slab_reduce_plan *plan, size_t part, size_t parts,
                                            void **bytes, size_t *size, slab_error *err);
SLAB_CHECK slab_status slab_reduce_merge_parts(slab_reduce_plan *plan, size_t parts,
                                               slab_part_fn next, void *arg, slab_error *err);

#endif
