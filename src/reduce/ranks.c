#include "reduce/ranks.h"

#include <math.h>

#define FEW_VALUES 12

slab_ranks slab_ranks_of(slab_quantile_method method, double q, int64_t count)
{
    double last = (double)(count - 1), place = last * q, third = 1 / 3.0;
    switch (method) {
    case SLAB_QUANTILE_MEDIAN_UNBIASED:
        place = (double)count * q + (third + q * (1 - third - third)) - 1;
        break;
    case SLAB_QUANTILE_LOWER: place = floor(place); break;
    case SLAB_QUANTILE_HIGHER: place = ceil(place); break;
    case SLAB_QUANTILE_NEAREST: place = nearbyint(place); break;
    default: break;
    }
    place = place < 0 ? 0 : SLAB_MIN(place, last);
    int64_t low = (int64_t)place;
    return (slab_ranks){low, low + (place > (double)low), place - (double)low};
}

double slab_ranks_between(double low, double high, double share)
{
    if (low == high) return low + 0.0; /* the two zeros are one */
    double gap = high - low, value = share < 0.5 ? low + gap * share : high - gap * (1 - share);
    return isnan(value) ? NAN : value;
}

static void sort_few(double *values, int64_t from, int64_t to)
{
    for (int64_t i = from + 1; i < to; i++) {
        double value = values[i];
        int64_t at = i;
        for (; at > from && values[at - 1] > value; at--) values[at] = values[at - 1];
        values[at] = value;
    }
}

/* The middle one of three that are drawn at random, so that no order of values is slow. */
static double draw_pivot(const double *values, int64_t count, uint64_t *seed)
{
    double x[3];
    for (int i = 0; i < 3; i++) {
        *seed = *seed * 6364136223846793005U + 1442695040888963407U;
        x[i] = values[(unsigned __int128)*seed * (uint64_t)count >> 64];
    }
    return SLAB_MAX(SLAB_MIN(x[0], x[1]), SLAB_MIN(SLAB_MAX(x[0], x[1]), x[2]));
}

/* Moves those below the pivot, or with `equal` those up to it, to the front, with no branch to
 * mispredict. Returns where they end. */
static inline int64_t partition(double *values, int64_t from, int64_t to, double pivot, bool equal)
{
    for (int64_t i = from; i < to; i++) {
        double value = values[i];
        values[i] = values[from];
        values[from] = value;
        from += equal ? value <= pivot : value < pivot;
    }
    return from;
}

static void select_within(double *values, int64_t from, int64_t to, const int64_t *ranks,
                          size_t count, uint64_t *seed)
{
    while (count && to - from > FEW_VALUES) {
        double pivot = draw_pivot(values + from, to - from, seed);
        int64_t cut = partition(values, from, to, pivot, false);
        bool least = cut == from; /* then all that equal it are in place */
        if (least) cut = partition(values, from, to, pivot, true);
        size_t left = 0;
        while (left < count && ranks[left] < cut) left++;
        if (!least && left == count) {
            to = cut;
            continue;
        }
        if (!least && left) select_within(values, from, cut, ranks, left, seed);
        from = cut;
        ranks += left;
        count -= left;
    }
    if (count) sort_few(values, from, to);
}

void slab_ranks_select(double *values, int64_t count, const int64_t *ranks, size_t rank_count)
{
    uint64_t seed = (uint64_t)count;
    select_within(values, 0, count, ranks, rank_count, &seed);
}
