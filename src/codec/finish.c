#include "codec/finish.h"

#include "base/choice.h"
#include "base/dtype.h"
#include "base/error.h"
#include "codec/kernels/kernels.h"
#include "codec/unpack.h"

#include <math.h>

#define F8 SLAB_DTYPE(FLOAT, 8)

static const char *const names[] = {"none", "log", "log1p", "log10", "sqrt", "cbrt", NULL};
static double (*const wide[])(double) = {NULL, log, log1p, log10, sqrt, cbrt};
static float (*const narrow[])(float) = {NULL, logf, log1pf, log10f, sqrtf, cbrtf};

slab_status slab_transform_parse(const char *name, slab_transform *out, slab_error *err)
{
    int place;
    SLAB_TRY(slab_choose("transform", name, names, &place, err));
    *out = (slab_transform)place;
    return SLAB_OK;
}

slab_status slab_transform_apply(slab_transform transform, void *values, size_t size, size_t count,
                                 slab_error *err)
{
    float *singles = values;
    double *doubles = values;
    for (size_t i = 0; i < count; i++) {
        double before = size == 4 ? singles[i] : doubles[i], after;
        if (size == 4)
            after = singles[i] = narrow[transform](singles[i]);
        else
            after = doubles[i] = wide[transform](before);
        if (!isfinite(after) && isfinite(before))
            return slab_fail(err, SLAB_ERR_ARGUMENT, "the %s of %g is not finite", names[transform],
                             before);
    }
    return SLAB_OK;
}

SLAB_VECTORISED static void fill_singles(float *values, size_t count, float fill)
{
    for (size_t i = 0; i < count; i++) values[i] = isnan(values[i]) ? fill : values[i];
}

void slab_fill_nan(void *values, size_t size, size_t count, double fill)
{
    double *doubles = values;
    if (size == 4) fill_singles(values, count, (float)fill);
    for (size_t i = 0; size == 8 && i < count; i++)
        doubles[i] = isnan(doubles[i]) ? fill : doubles[i];
}

SLAB_VECTORISED static bool any_of_size(const uint16_t *values, size_t count, uint16_t size)
{
    uint16_t any = 0;
    for (size_t i = 0; i < count; i++) any |= (values[i] & 0x7FFF) == size ? 0xFFFF : 0;
    return any;
}

SLAB_VECTORISED static bool any_infinite(const uint32_t *values, size_t count)
{
    uint32_t any = 0;
    for (size_t i = 0; i < count; i++) any |= (values[i] & 0x7FFFFFFF) == 0x7F800000;
    return any;
}

static bool has_infinity(const void *values, slab_dtype type, size_t count)
{
    if (type.size == 2)
        return any_of_size(values, count, type.kind == SLAB_KIND_BFLOAT ? 0x7F80 : 0x7C00);
    return type.size == 4 && any_infinite(values, count);
}

slab_status slab_cast_check(const void *cast, slab_dtype to, const void *values, slab_dtype from,
                            size_t count, slab_error *err)
{
    bool whole = slab_dtype_is_integer(to);
    if (to.kind == SLAB_KIND_BOOL || (!whole && !has_infinity(cast, to, count))) return SLAB_OK;
    for (size_t i = 0; i < count; i++) {
        const char *one = (const char *)cast + i * to.size;
        double before, after = 0;
        slab_cast(&before, F8, (const char *)values + i * from.size, from, 1);
        if (whole) slab_cast(&after, F8, one, to, 1);
        if (whole ? after != trunc(before) : isfinite(before) && has_infinity(one, to, 1))
            return slab_fail(err, SLAB_ERR_ARGUMENT, "%g overflows %s%u", before,
                             to.kind == SLAB_KIND_BFLOAT ? "bfloat"
                             : !whole                    ? "float"
                             : to.kind == SLAB_KIND_INT  ? "int"
                                                         : "uint",
                             8 * to.size);
    }
    return SLAB_OK;
}
