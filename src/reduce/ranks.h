/* Quantiles of values that are in memory, as NumPy defines them. */
#ifndef SLAB_REDUCE_RANKS_H
#define SLAB_REDUCE_RANKS_H

#include "reduce/spec.h"

/* A quantile lies `share` of the way from the value of rank `low` to that of rank `high`. */
typedef struct slab_ranks {
    int64_t low;
    int64_t high;
    double share;
} slab_ranks;

/* `count` is at least 1. */
slab_ranks slab_ranks_of(slab_quantile_method method, double q, int64_t count);
double slab_ranks_between(double low, double high, double share);

/* Reorders values, none NaN, so that each of the rising `ranks` is where sorting would put it. */
void slab_ranks_select(double *values, int64_t count, const int64_t *ranks, size_t rank_count);

#endif
