/* A reduction with quantiles: bringing the values of one column after another into memory. */
#ifndef SLAB_REDUCE_QUANTILE_H
#define SLAB_REDUCE_QUANTILE_H

#include "reduce/plan.h"
#include "reduce/results.h"

/* Stores every statistic of the results' region. The others share the first pass. */
SLAB_CHECK slab_status slab_quantile_reduce(slab_reduce_plan *plan,
                                            const slab_reduce_results *results, slab_error *err);

#endif
