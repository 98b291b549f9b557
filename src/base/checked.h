/* Size arithmetic. */
#ifndef SLAB_BASE_CHECKED_H
#define SLAB_BASE_CHECKED_H

#include <stdbool.h>
#include <stdint.h>

#define SLAB_KIB ((size_t)1 << 10)
#define SLAB_MIB ((size_t)1 << 20)
#define SLAB_GIB ((size_t)1 << 30)

#define SLAB_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SLAB_MAX(a, b) ((a) > (b) ? (a) : (b))
#define SLAB_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Each stores the result and is true if it fits the type of `*out`. */
#define slab_add(a, b, out) (!__builtin_add_overflow(a, b, out))
#define slab_sub(a, b, out) (!__builtin_sub_overflow(a, b, out))
#define slab_mul(a, b, out) (!__builtin_mul_overflow(a, b, out))

/* For a >= 0 and b > 0. */
static inline int64_t slab_ceil_div(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

static inline uint64_t slab_round_up(uint64_t size, uint64_t multiple)
{
    return (size + multiple - 1) / multiple * multiple;
}

/* `unit` times the product of `shape`; false if a length is negative or the result overflows. */
static inline bool slab_product(const int64_t *shape, int rank, int64_t unit, int64_t *out)
{
    *out = unit;
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] < 0 || !slab_mul(*out, shape[axis], out)) return false;
    }
    return true;
}

#endif
