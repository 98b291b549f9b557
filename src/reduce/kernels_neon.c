#include "reduce/kernels.h"

#if defined(__aarch64__)
#include <arm_neon.h>

#define WIDTH 2
#define KERNEL
typedef float64x2_t lanes;
typedef uint64x2_t mask;

#define splat(x) vdupq_n_f64(x)
#define load(at) vld1q_f64(at)
#define load_single(at) vcvt_f64_f32(vld1_f32(at))
#define store(at, x) vst1q_f64(at, x)
#define valid(x) vceqq_f64(x, x)
#define nonzero(x) veorq_u64(vceqzq_f64(x), vdupq_n_u64(UINT64_MAX))
#define both(m, n) vandq_u64(m, n)
#define but_not(m, n) vbicq_u64(m, n)
#define pick(m, a, b) vbslq_f64(m, a, b)
#define kept(m, a) vreinterpretq_f64_u64(vandq_u64(m, vreinterpretq_u64_f64(a)))
#define lower(a, b) vbslq_f64(vcltq_f64(a, b), a, b)
#define higher(a, b) vbslq_f64(vcgtq_f64(a, b), a, b)

#include "reduce/kernels_template.h"

const slab_reduce_kernels slab_reduce_kernels_neon = {"neon", add, fold, insert};
#endif
