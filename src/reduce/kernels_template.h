/* The kernels, written once. A file that includes this first defines WIDTH, which divides 8, KERNEL
 * (the attributes of a function), the types `lanes` and `mask`, and these operations on them:
 *
 *   splat, load, load_single, store    + - *
 *   valid(x)      x is not NaN         nonzero(x)     both(m, n), but_not(m, n)
 *   pick(m, a, b) m ? a : b            kept(m, a)     m ? a : 0
 *   lower(a, b)   a < b ? a : b        higher(a, b)   a > b ? a : b */
#include "reduce/kernels.h"

#include <math.h>
#include <string.h>

#define LANES 8
#define VECTORS (LANES / WIDTH)
#define INLINED KERNEL static inline __attribute__((always_inline))

/* The last values of a run, padded with NaN. */
typedef struct tail {
    double values[LANES];
    double weights[LANES];
} tail;

INLINED void tail_of(const slab_reduce_run *run, size_t from, tail *out)
{
    for (size_t i = 0, at = from; i < LANES; i++, at++) {
        out->values[i] = at >= run->count ? (double)NAN
                         : run->single    ? (double)((const float *)run->values)[at]
                                          : ((const double *)run->values)[at];
        out->weights[i] = at < run->count && run->weights ? run->weights[at] : 0;
    }
}

INLINED lanes value_at(const void *values, size_t at, bool single)
{
    return single ? load_single((const float *)values + at) : load((const double *)values + at);
}

/* Adds `x` to the cells that `cells` holds by slab_plane. */
INLINED void accumulate(lanes *cells, lanes x, lanes w, unsigned keep, bool shifted)
{
    bool weighted = keep & SLAB_KEEP_WEIGHT;
    mask good = valid(x);
    cells[SLAB_PLANE_COUNT] += kept(good, splat(1));
    if (keep & SLAB_KEEP_EXTREMES) {
        cells[SLAB_PLANE_MIN] = lower(x, cells[SLAB_PLANE_MIN]);
        cells[SLAB_PLANE_MAX] = higher(x, cells[SLAB_PLANE_MAX]);
    }
    if (weighted) cells[SLAB_PLANE_WEIGHT] += kept(good, w);
    lanes share = x;
    if (weighted) share *= w;
    cells[SLAB_PLANE_SUM] += kept(good, share);
    if (!(keep & SLAB_KEEP_SPREAD)) return;
    if (weighted) good = both(good, nonzero(w));
    lanes shift = cells[SLAB_PLANE_SHIFT];
    if (!shifted) cells[SLAB_PLANE_SHIFT] = shift = pick(but_not(good, valid(shift)), x, shift);
    lanes gap = share = kept(good, x - shift);
    if (weighted) share *= w;
    cells[SLAB_PLANE_FIRST] += share;
    cells[SLAB_PLANE_SECOND] += share * gap;
}

INLINED bool is_kept(int plane, unsigned keep)
{
    return plane == SLAB_PLANE_WEIGHT  ? keep & SLAB_KEEP_WEIGHT
           : plane >= SLAB_PLANE_MIN   ? keep & SLAB_KEEP_EXTREMES
           : plane >= SLAB_PLANE_SHIFT ? keep & SLAB_KEEP_SPREAD
                                       : true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_PLANE(p, keep)                                                                        \
    _Pragma("GCC unroll 8") for (int p = 0; p <= SLAB_PLANE_MAX; p++) if (is_kept(p, keep))
/* NOLINTEND(bugprone-macro-parentheses) */

INLINED void add_as(const slab_reduce_run *run, double *const *planes, size_t first, bool single,
                    unsigned keep)
{
    const void *values = run->values;
    const double *weights = run->weights;
    size_t count = run->count, at = 0;
    double *to[SLAB_PLANE_MAX + 1];
    lanes cells[SLAB_PLANE_MAX + 1];
    EACH_PLANE(p, keep) to[p] = planes[p] + first;
    for (; at + WIDTH <= count; at += WIDTH) {
        EACH_PLANE(p, keep) cells[p] = load(to[p] + at);
        accumulate(cells, value_at(values, at, single),
                   keep & SLAB_KEEP_WEIGHT ? load(weights + at) : splat(1), keep, false);
        EACH_PLANE(p, keep) store(to[p] + at, cells[p]);
    }
    for (; at < count; at++) {
        double x = single ? (double)((const float *)values)[at] : ((const double *)values)[at];
        double one[WIDTH];
        EACH_PLANE(p, keep) cells[p] = splat(to[p][at]);
        accumulate(cells, splat(x), splat(keep & SLAB_KEEP_WEIGHT ? weights[at] : 1), keep, false);
        EACH_PLANE(p, keep)
        {
            store(one, cells[p]);
            to[p][at] = one[0];
        }
    }
}

INLINED void fold_as(const slab_reduce_run *run, double *cell, bool single, unsigned keep)
{
    const void *values = run->values;
    const double *weights = run->weights;
    size_t count = run->count, at = 0;
    lanes cells[VECTORS][SLAB_PLANE_MAX + 1];
#pragma GCC unroll 8
    for (size_t v = 0; v < VECTORS; v++) {
        EACH_PLANE(p, keep)
        cells[v][p] = splat(p == SLAB_PLANE_SHIFT ? cell[p]
                            : p == SLAB_PLANE_MIN ? INFINITY
                            : p == SLAB_PLANE_MAX ? -INFINITY
                                                  : 0);
    }
    for (; at + LANES <= count; at += LANES) {
#pragma GCC unroll 8
        for (size_t v = 0; v < VECTORS; v++)
            accumulate(cells[v], value_at(values, at + v * WIDTH, single),
                       keep & SLAB_KEEP_WEIGHT ? load(weights + at + v * WIDTH) : splat(1), keep,
                       true);
    }
    if (at < count) {
        tail rest;
        tail_of(run, at, &rest);
#pragma GCC unroll 8
        for (size_t v = 0; v < VECTORS; v++)
            accumulate(cells[v], load(rest.values + v * WIDTH), load(rest.weights + v * WIDTH),
                       keep, true);
    }
    EACH_PLANE(p, keep)
    {
        double x[LANES];
#pragma GCC unroll 8
        for (size_t v = 0; v < VECTORS; v++) store(x + v * WIDTH, cells[v][p]);
        if (p == SLAB_PLANE_SHIFT) continue;
        cell[p] = p < SLAB_PLANE_MIN
                      ? ((x[0] + x[1]) + (x[2] + x[3])) + ((x[4] + x[5]) + (x[6] + x[7]))
                      : x[0];
        for (int i = 1; p >= SLAB_PLANE_MIN && i < LANES; i++)
            if (p == SLAB_PLANE_MIN ? x[i] < cell[p] : x[i] > cell[p]) cell[p] = x[i];
    }
}

/* Calls `function` with the type and what is kept as constants. */
#define CASE(keep, function, ...)                                                                  \
    case keep:                                                                                     \
        run->single ? function(__VA_ARGS__, true, keep) : function(__VA_ARGS__, false, keep);      \
        break
#define BY_KIND(...)                                                                               \
    switch (run->keep) {                                                                           \
        CASE(0, __VA_ARGS__);                                                                      \
        CASE(1, __VA_ARGS__);                                                                      \
        CASE(2, __VA_ARGS__);                                                                      \
        CASE(3, __VA_ARGS__);                                                                      \
        CASE(4, __VA_ARGS__);                                                                      \
        CASE(5, __VA_ARGS__);                                                                      \
    default: __builtin_unreachable();                                                              \
    }

KERNEL static void add(const slab_reduce_run *run, double *const *planes,
                       size_t first){BY_KIND(add_as, run, planes, first)}

KERNEL static void fold(const slab_reduce_run *run, double *cell){BY_KIND(fold_as, run, cell)}

INLINED void insert_lanes(const void *values, bool single, double sign, double *top, size_t depth,
                          size_t width, double *counts)
{
    lanes x[VECTORS];
#pragma GCC unroll 8
    for (size_t v = 0; v < VECTORS; v++) {
        x[v] = value_at(values, v * WIDTH, single) * splat(sign);
        mask good = valid(x[v]);
        store(counts + v * WIDTH, load(counts + v * WIDTH) + kept(good, splat(1)));
        x[v] = pick(good, x[v], splat(-INFINITY));
    }
    for (size_t row = 0; row < depth; row++, top += width) {
#pragma GCC unroll 8
        for (size_t v = 0; v < VECTORS; v++) {
            lanes held = load(top + v * WIDTH);
            store(top + v * WIDTH, higher(x[v], held));
            x[v] = lower(held, x[v]);
        }
    }
}

KERNEL static void insert(const slab_reduce_run *run, double sign, double *top, size_t depth,
                          size_t width, double *counts)
{
    size_t count = run->count, at = 0;
    for (; at + LANES <= count; at += LANES) {
        if (run->single)
            insert_lanes((const float *)run->values + at, true, sign, top + at, depth, width,
                         counts + at);
        else
            insert_lanes((const double *)run->values + at, false, sign, top + at, depth, width,
                         counts + at);
    }
    if (at == count) return;
    tail rest;
    tail_of(run, at, &rest);
    insert_lanes(rest.values, false, sign, top + at, depth, width, counts + at);
}
