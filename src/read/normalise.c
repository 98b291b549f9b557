#include "read/normalise.h"

#include "base/checked.h"
#include "codec/kernels/kernels.h"

#include <math.h>
#include <stdlib.h>

typedef struct norm_axis {
    int64_t count;
    int64_t step;
    int64_t stride;
} norm_axis;

static int by_step(const void *a, const void *b)
{
    const norm_axis *x = a, *y = b;
    return (x->step > y->step) - (x->step < y->step);
}

static slab_status merge_axes(norm_axis *axes, size_t count, slab_norm *norm, slab_error *err)
{
    qsort(axes, count, sizeof *axes, by_step);
    norm->rank = 1;
    norm->counts[0] = norm->steps[0] = 1;
    for (const norm_axis *axis = axes; axis < axes + count; axis++) {
        int last = norm->rank - 1;
        int64_t reach = norm->steps[last] * norm->counts[last];
        if (axis->step < reach)
            return slab_fail(
                err, SLAB_ERR_ARGUMENT,
                "normalising needs strides that are positive, aligned and do not interleave");
        if (axis->step == reach && axis->stride == norm->strides[last] * norm->counts[last]) {
            norm->counts[last] *= axis->count;
            continue;
        }
        int place = norm->counts[last] == 1 ? last : norm->rank++;
        norm->counts[place] = axis->count;
        norm->steps[place] = axis->step;
        norm->strides[place] = axis->stride;
    }
    return SLAB_OK;
}

slab_status slab_norm_new(const slab_request *request, const int64_t *counts, int rank,
                          int64_t item, slab_arena *arena, const slab_norm **out, slab_error *err)
{
    if (!request->mean || !request->std || (rank && !request->norm_shape))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "normalising needs mean, std and their shape");
    slab_norm *norm = slab_arena_alloc(arena, 1, sizeof *norm);
    if (!norm) return slab_fail_memory(err);
    norm_axis axes[SLAB_MAX_RANK];
    size_t used = 0;
    int64_t size = 1, elements = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (counts[axis] == 1) continue;
        int64_t length = request->norm_shape[axis];
        if (length != 1 && length != counts[axis])
            return slab_fail(err, SLAB_ERR_ARGUMENT,
                             "mean and std do not match the selection along axis %d", axis);
        int64_t bytes = request->strides ? request->strides[axis] : elements * item;
        axes[used++] =
            (norm_axis){counts[axis], bytes % item ? 0 : bytes / item, length == 1 ? 0 : size};
        size *= length;
        elements *= counts[axis];
    }
    SLAB_TRY(merge_axes(axes, used, norm, err));
    norm->mean = slab_arena_dup(arena, request->mean, (size_t)size * sizeof(double));
    norm->std = slab_arena_dup(arena, request->std, (size_t)size * sizeof(double));
    *out = norm;
    return norm->mean && norm->std ? SLAB_OK : slab_fail_memory(err);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define NORMALISE(name, T, magnitude)                                                              \
    SLAB_VECTORISED static bool name(T *values, int64_t count, const double *mean,                 \
                                     const double *std, int64_t stride)                            \
    {                                                                                              \
        T one_mean = (T)mean[0], one_std = (T)std[0];                                              \
        int overflows = 0;                                                                         \
        for (int64_t i = 0; !stride && i < count; i++) {                                           \
            T value = (values[i] - one_mean) / one_std;                                            \
            overflows |= !(magnitude(value) < INFINITY) & (magnitude(values[i]) < INFINITY);       \
            values[i] = value;                                                                     \
        }                                                                                          \
        for (int64_t i = 0; stride && i < count; i++) {                                            \
            T value = (values[i] - (T)mean[i * stride]) / (T)std[i * stride];                      \
            overflows |= !(magnitude(value) < INFINITY) & (magnitude(values[i]) < INFINITY);       \
            values[i] = value;                                                                     \
        }                                                                                          \
        return !overflows;                                                                         \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

NORMALISE(normalise_f32, float, fabsf)
NORMALISE(normalise_f64, double, fabs)

bool slab_norm_apply(const slab_norm *norm, void *values, size_t size, int64_t first, int64_t count)
{
    bool finite = true;
    for (int64_t done = 0, run; done < count; done += run) {
        int64_t rest = first + done, at = 0, position = 0;
        for (int axis = norm->rank; axis-- > 0; rest %= norm->steps[axis]) {
            position = rest / norm->steps[axis];
            at += position * norm->strides[axis];
        }
        run = SLAB_MIN(count - done, norm->counts[0] - position);
        const double *mean = norm->mean + at, *std = norm->std + at;
        finite &= size == 4
                      ? normalise_f32((float *)values + done, run, mean, std, norm->strides[0])
                      : normalise_f64((double *)values + done, run, mean, std, norm->strides[0]);
    }
    return finite;
}
