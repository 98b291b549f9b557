/* The last things done to decoded numbers on their way to a model: a transform, a stand-in for NaN,
 * and noticing what those or a narrow type have spoilt. */
#ifndef SLAB_CODEC_FINISH_H
#define SLAB_CODEC_FINISH_H

#include <hyperslab.h>

typedef enum slab_transform {
    SLAB_TRANSFORM_NONE,
    SLAB_TRANSFORM_LOG,
    SLAB_TRANSFORM_LOG1P,
    SLAB_TRANSFORM_LOG10,
    SLAB_TRANSFORM_SQRT,
    SLAB_TRANSFORM_CBRT
} slab_transform;

/* NULL is none. */
SLAB_CHECK slab_status slab_transform_parse(const char *name, slab_transform *out, slab_error *err);

/* These take aligned floats of `size` 4 or 8, in place. The first fails on a finite value that has
 * no finite result. */
SLAB_CHECK slab_status slab_transform_apply(slab_transform transform, void *values, size_t size,
                                            size_t count, slab_error *err);
void slab_fill_nan(void *values, size_t size, size_t count, double fill);

/* After a cast of aligned numbers: fails on a finite one that became infinite, or that an integer
 * type cannot hold. */
SLAB_CHECK slab_status slab_cast_check(const void *cast, slab_dtype to, const void *values,
                                       slab_dtype from, size_t count, slab_error *err);

#endif
