#include "codec/unpack.h"

#include "codec/half.h"
#include "codec/kernels/kernels.h"

#include <math.h>

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define UNPACK_FLOATS(name, T)                                                                     \
    SLAB_VECTORISED static void name(const slab_unpack *unpack, T *values, size_t count)           \
    {                                                                                              \
        for (int m = 0; m < unpack->mask_count; m++) {                                             \
            T mask = (T)unpack->masks[m];                                                          \
            if (mask != unpack->masks[m]) continue; /* no value of this type equals it */          \
            for (size_t i = 0; i < count; i++) values[i] = values[i] == mask ? (T)NAN : values[i]; \
        }                                                                                          \
        double scale = unpack->scale, offset = unpack->offset;                                     \
        if (unpack->scaled && unpack->scale_wide)                                                  \
            for (size_t i = 0; i < count; i++) values[i] = (T)(values[i] * scale);                 \
        else if (unpack->scaled)                                                                   \
            for (size_t i = 0; i < count; i++) values[i] *= (T)scale;                              \
        if (unpack->shifted && unpack->offset_wide)                                                \
            for (size_t i = 0; i < count; i++) values[i] = (T)(values[i] + offset);                \
        else if (unpack->shifted)                                                                  \
            for (size_t i = 0; i < count; i++) values[i] += (T)offset;                             \
    }

UNPACK_FLOATS(unpack_f32, float)
UNPACK_FLOATS(unpack_f64, double)
/* NOLINTEND(bugprone-macro-parentheses) */

static double half_operand(double number, bool wide)
{
    return wide ? number : slab_half_to(slab_half_from(number));
}

static void unpack_f16(const slab_unpack *unpack, uint16_t *values, size_t count)
{
    double scale = half_operand(unpack->scale, unpack->scale_wide);
    double offset = half_operand(unpack->offset, unpack->offset_wide);
    for (size_t i = 0; i < count; i++) {
        for (int m = 0; m < unpack->mask_count; m++) {
            if (slab_half_to(values[i]) == unpack->masks[m]) values[i] = slab_half_from(NAN);
        }
        if (unpack->scaled) values[i] = slab_half_from(slab_half_to(values[i]) * scale);
        if (unpack->shifted) values[i] = slab_half_from(slab_half_to(values[i]) + offset);
    }
}

/* A mask and an offset are real numbers. */
static void unpack_complex(const slab_unpack *unpack, uint8_t *values, size_t count)
{
    const slab_dtype wide = SLAB_DTYPE(COMPLEX, 16);
    for (size_t i = 0; i < count; i++) {
        uint8_t *value = values + i * unpack->type.size;
        double parts[2];
        slab_cast(parts, wide, value, unpack->type, 1);
        for (int m = 0; m < unpack->mask_count; m++) {
            if (parts[0] == unpack->masks[m] && parts[1] == 0) parts[0] = parts[1] = NAN;
        }
        if (unpack->scaled) parts[0] *= unpack->scale, parts[1] *= unpack->scale;
        if (unpack->shifted) parts[0] += unpack->offset;
        slab_cast(value, unpack->type, parts, wide, 1);
    }
}

static void rebase(const slab_unpack *unpack, uint64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i] != (uint64_t)INT64_MIN)
            values[i] = values[i] * (uint64_t)unpack->multiply + (uint64_t)unpack->add;
    }
}

void slab_unpack_apply(const slab_unpack *unpack, void *values, size_t count)
{
    if (unpack->rebased) rebase(unpack, values, count);
    if (!unpack->mask_count && !unpack->scaled && !unpack->shifted) return;
    if (unpack->type.kind == SLAB_KIND_COMPLEX)
        unpack_complex(unpack, values, count);
    else if (unpack->type.size == 2)
        unpack_f16(unpack, values, count);
    else if (unpack->type.size == 4)
        unpack_f32(unpack, values, count);
    else
        unpack_f64(unpack, values, count);
}
