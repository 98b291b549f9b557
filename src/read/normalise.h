/* (value - mean) / std, with both broadcast over a result. */
#ifndef SLAB_READ_NORMALISE_H
#define SLAB_READ_NORMALISE_H

#include "base/arena.h"

typedef struct slab_norm {
    const double *mean;
    const double *std;
    /* The result's axes, fastest first, with neighbours that are broadcast alike merged. */
    int rank;
    int64_t counts[SLAB_MAX_RANK];
    int64_t steps[SLAB_MAX_RANK];   /* in the result, in elements */
    int64_t strides[SLAB_MAX_RANK]; /* in `mean` and `std`; 0 where they are broadcast */
} slab_norm;

/* Checks and copies a request's normalisation for a result of `counts` elements of `size`. */
SLAB_CHECK slab_status slab_norm_new(const slab_request *request, const int64_t *counts, int rank,
                                     int64_t size, slab_arena *arena, const slab_norm **out,
                                     slab_error *err);
/* Normalises floats of `size` 4 or 8, which are the result's elements from place `first` on. False
 * if a finite one overflows. */
bool slab_norm_apply(const slab_norm *norm, void *values, size_t size, int64_t first,
                     int64_t count);

#endif
