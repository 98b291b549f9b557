/* The kernels of reductions. One table for each instruction set; all give the same bits, because a
 * sum is always split among the same eight lanes. Pointers need no alignment beyond their type's.
 */
#ifndef SLAB_REDUCE_KERNELS_H
#define SLAB_REDUCE_KERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What is known of the values that have gone into a cell, NaN aside. Each is an array of cells. */
typedef enum slab_plane {
    SLAB_PLANE_COUNT,
    SLAB_PLANE_WEIGHT, /* the sum of the weights w, which are 1 unless given */
    SLAB_PLANE_SUM,    /* of w x */
    SLAB_PLANE_SHIFT,  /* k, a value near the mean, so that the next two do not cancel */
    SLAB_PLANE_FIRST,  /* the sum of w (x - k) */
    SLAB_PLANE_SECOND, /* the sum of w (x - k)^2 */
    SLAB_PLANE_MIN,
    SLAB_PLANE_MAX,
    /* Of integers, exactly, as int64_t. No kernel touches them. */
    SLAB_PLANE_WHOLE_SUM,
    SLAB_PLANE_WHOLE_MIN,
    SLAB_PLANE_WHOLE_MAX,
    SLAB_PLANE_KINDS
} slab_plane;

/* What a kernel keeps, beside COUNT and SUM. */
enum {
    SLAB_KEEP_SPREAD = 1,   /* SHIFT, FIRST and SECOND */
    SLAB_KEEP_EXTREMES = 2, /* MIN and MAX */
    SLAB_KEEP_WEIGHT = 4    /* WEIGHT, of a run with weights; never with the extremes */
};

typedef struct slab_reduce_run {
    const void *values;
    bool single; /* they are floats, and not doubles */
    const double *weights;
    size_t count;
    unsigned keep;
} slab_reduce_run;

typedef struct slab_reduce_kernels {
    const char *name;
    /* Adds value i to cell `first` + i. A SHIFT that is NaN becomes the first value with a weight.
     */
    void (*add)(const slab_reduce_run *run, double *const *planes, size_t first);
    /* Sums the whole run up as one cell, whose SHIFT is given. */
    void (*fold)(const slab_reduce_run *run, double *cell);
    /* `top` is `depth` rows of `width`, and each of its columns falls. Sorts `sign` times value i
     * into column i, which drops the least, and adds 1 to counts[i]. NaN is passed over. `width`,
     * which `counts` has too, is a multiple of 8. */
    void (*insert)(const slab_reduce_run *run, double sign, double *top, size_t depth, size_t width,
                   double *counts);
} slab_reduce_kernels;

/* The table that goes with slab_kernels_best. */
const slab_reduce_kernels *slab_reduce_kernels_best(void);

extern const slab_reduce_kernels slab_reduce_kernels_portable;
#if defined(__x86_64__)
extern const slab_reduce_kernels slab_reduce_kernels_avx2;
#elif defined(__aarch64__)
extern const slab_reduce_kernels slab_reduce_kernels_neon;
#endif

#endif
