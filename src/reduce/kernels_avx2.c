#include "reduce/kernels.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define WIDTH 4
#define KERNEL __attribute__((target("avx2")))
typedef __m256d lanes;
typedef __m256d mask;

#define splat(x) _mm256_set1_pd(x)
#define load(at) _mm256_loadu_pd(at)
#define load_single(at) _mm256_cvtps_pd(_mm_loadu_ps(at))
#define store(at, x) _mm256_storeu_pd(at, x)
#define valid(x) _mm256_cmp_pd(x, x, _CMP_ORD_Q)
#define nonzero(x) _mm256_cmp_pd(x, _mm256_setzero_pd(), _CMP_NEQ_UQ)
#define both(m, n) _mm256_and_pd(m, n)
#define but_not(m, n) _mm256_andnot_pd(n, m)
#define pick(m, a, b) _mm256_blendv_pd(b, a, m)
#define kept(m, a) _mm256_and_pd(m, a)
#define lower(a, b) _mm256_min_pd(a, b)
#define higher(a, b) _mm256_max_pd(a, b)

#include "reduce/kernels_template.h"

const slab_reduce_kernels slab_reduce_kernels_avx2 = {"avx2", add, fold, insert};
#endif
