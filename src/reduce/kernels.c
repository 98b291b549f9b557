/* The portable kernels, and the choice among tables. */
#include "reduce/kernels.h"

#include "codec/kernels/kernels.h"

#include <math.h>

#define WIDTH 1
#define KERNEL
typedef double lanes;
typedef bool mask;

#define splat(x) ((double)(x))
#define load(at) (*(at))
#define load_single(at) ((double)*(at))
#define store(at, x) (*(at) = (x))
#define valid(x) (!isnan(x))
#define nonzero(x) ((x) != 0)
#define both(m, n) ((m) && (n))
#define but_not(m, n) ((m) && !(n))
#define pick(m, a, b) ((m) ? (a) : (b))
#define kept(m, a) ((m) ? (a) : 0)
#define lower(a, b) ((a) < (b) ? (a) : (b))
#define higher(a, b) ((a) > (b) ? (a) : (b))

#include "reduce/kernels_template.h"

const slab_reduce_kernels slab_reduce_kernels_portable = {"portable", add, fold, insert};

const slab_reduce_kernels *slab_reduce_kernels_best(void)
{
#if defined(__x86_64__)
    if (slab_kernels_best() == &slab_kernels_avx2) return &slab_reduce_kernels_avx2;
#elif defined(__aarch64__)
    if (slab_kernels_best() == &slab_kernels_neon) return &slab_reduce_kernels_neon;
#endif
    return &slab_reduce_kernels_portable;
}
