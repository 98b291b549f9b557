#include "read/normalise.h"

#include "base/checked.h"
#include "codec/kernels/kernels.h"

slab_status slab_norm_new(const slab_request *request, const int64_t *counts, int rank,
                          slab_arena *arena, const slab_norm **out, slab_error *err)
{
    if (!request->mean || !request->std || (rank && !request->norm_shape))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "normalising needs mean, std and their shape");
    slab_norm *norm = slab_arena_alloc(arena, 1, sizeof *norm);
    if (!norm) return slab_fail_memory(err);
    int64_t size = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (counts[axis] == 1) continue;
        int64_t length = request->norm_shape[axis];
        if (length != 1 && length != counts[axis])
            return slab_fail(err, SLAB_ERR_ARGUMENT,
                             "mean and std do not match the selection along axis %d", axis);
        if (norm->rank && (norm->strides[norm->rank - 1] == 0) == (length == 1)) {
            norm->counts[norm->rank - 1] *= counts[axis];
        } else {
            norm->counts[norm->rank] = counts[axis];
            norm->strides[norm->rank++] = length == 1 ? 0 : size;
        }
        size *= length;
    }
    if (norm->rank == 0) norm->counts[norm->rank++] = 1;
    norm->mean = slab_arena_dup(arena, request->mean, (size_t)size * sizeof(double));
    norm->std = slab_arena_dup(arena, request->std, (size_t)size * sizeof(double));
    *out = norm;
    return norm->mean && norm->std ? SLAB_OK : slab_fail_memory(err);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define NORMALISE(name, T)                                                                         \
    SLAB_VECTORISED static void name(T *values, int64_t count, const double *mean,                 \
                                     const double *std, bool each)                                 \
    {                                                                                              \
        T one_mean = (T)mean[0], one_std = (T)std[0];                                              \
        if (each)                                                                                  \
            for (int64_t i = 0; i < count; i++) values[i] = (values[i] - (T)mean[i]) / (T)std[i];  \
        else                                                                                       \
            for (int64_t i = 0; i < count; i++) values[i] = (values[i] - one_mean) / one_std;      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

NORMALISE(normalise_f32, float)
NORMALISE(normalise_f64, double)

void slab_norm_apply(const slab_norm *norm, void *values, size_t size, int64_t first, int64_t count)
{
    for (int64_t done = 0, run; done < count; done += run) {
        int64_t rest = first + done, at = 0;
        run = SLAB_MIN(count - done, norm->counts[0] - rest % norm->counts[0]);
        for (int axis = 0; axis < norm->rank; axis++) {
            at += rest % norm->counts[axis] * norm->strides[axis];
            rest /= norm->counts[axis];
        }
        const double *mean = norm->mean + at, *std = norm->std + at;
        if (size == 4)
            normalise_f32((float *)values + done, run, mean, std, norm->strides[0] != 0);
        else
            normalise_f64((double *)values + done, run, mean, std, norm->strides[0] != 0);
    }
}
