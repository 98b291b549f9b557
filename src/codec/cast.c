/* Conversions between element types. */
#include "codec/unpack.h"

#include "base/checked.h"
#include "codec/half.h"
#include "codec/kernels/kernels.h"

#include <math.h>

#define TILE 256

typedef enum number { I8, I16, I32, I64, U8, U16, U32, U64, F32, F64, F16, BOOL, OTHER } number;

static number number_of(slab_dtype type)
{
    int width = __builtin_ctz(type.size);
    switch (type.kind) {
    case SLAB_KIND_BOOL: return BOOL;
    case SLAB_KIND_INT: return (number)(I8 + width);
    case SLAB_KIND_UINT: return (number)(U8 + width);
    case SLAB_KIND_FLOAT: return type.size == 2 ? F16 : type.size == 4 ? F32 : F64;
    case SLAB_KIND_DATETIME:
    case SLAB_KIND_TIMEDELTA: return I64;
    default: return OTHER;
    }
}

bool slab_castable(slab_dtype to, slab_dtype from)
{
    bool text = from.kind == SLAB_KIND_CHARS || from.kind == SLAB_KIND_UTF32;
    if (slab_dtype_equal(to, from)) return true;
    if (number_of(from) != OTHER) return number_of(to) != OTHER || to.kind == SLAB_KIND_COMPLEX;
    if (from.kind == SLAB_KIND_COMPLEX) return to.kind == SLAB_KIND_COMPLEX;
    if (text && to.kind == from.kind) return to.size >= from.size;
    if (from.kind == SLAB_KIND_CHARS && to.kind == SLAB_KIND_UTF32) return to.size / 4 >= from.size;
    return text && slab_dtype_is_variable(to);
}

#define LOOP(TO, FROM, expression)                                                                 \
    for (size_t i = 0; i < count; i++) {                                                           \
        FROM x;                                                                                    \
        memcpy(&x, src + i * sizeof x, sizeof x);                                                  \
        TO y = (TO)(expression);                                                                   \
        memcpy(dst + i * sizeof y, &y, sizeof y);                                                  \
    }                                                                                              \
    return

#define SATURATED(TO, low, high)                                                                   \
    (x != x ? (TO)0 : x <= (double)(low) ? (TO)(low) : x >= (double)(high) ? (TO)(high) : (TO)x)
#define WRAPPED(TO, low, high) x

#define CAST_FROM(name, FROM, TO_INTEGER)                                                          \
    SLAB_VECTORISED static void name(uint8_t *restrict dst, number to,                             \
                                     const uint8_t *restrict src, size_t count)                    \
    {                                                                                              \
        switch (to) {                                                                              \
        case I8: LOOP(int8_t, FROM, TO_INTEGER(int8_t, INT8_MIN, INT8_MAX));                       \
        case I16: LOOP(int16_t, FROM, TO_INTEGER(int16_t, INT16_MIN, INT16_MAX));                  \
        case I32: LOOP(int32_t, FROM, TO_INTEGER(int32_t, INT32_MIN, INT32_MAX));                  \
        case I64: LOOP(int64_t, FROM, TO_INTEGER(int64_t, INT64_MIN, INT64_MAX));                  \
        case U8: LOOP(uint8_t, FROM, TO_INTEGER(uint8_t, 0, UINT8_MAX));                           \
        case U16: LOOP(uint16_t, FROM, TO_INTEGER(uint16_t, 0, UINT16_MAX));                       \
        case U32: LOOP(uint32_t, FROM, TO_INTEGER(uint32_t, 0, UINT32_MAX));                       \
        case U64: LOOP(uint64_t, FROM, TO_INTEGER(uint64_t, 0, UINT64_MAX));                       \
        case F32: LOOP(float, FROM, x);                                                            \
        case F64: LOOP(double, FROM, x);                                                           \
        case F16: LOOP(uint16_t, FROM, slab_half_from((double)x));                                 \
        default: LOOP(uint8_t, FROM, x != 0);                                                      \
        }                                                                                          \
    }

/* NOLINTBEGIN(bugprone-signed-char-misuse, bugprone-branch-clone) */
CAST_FROM(from_i8, int8_t, WRAPPED)
CAST_FROM(from_i16, int16_t, WRAPPED)
CAST_FROM(from_i32, int32_t, WRAPPED)
CAST_FROM(from_i64, int64_t, WRAPPED)
CAST_FROM(from_u8, uint8_t, WRAPPED)
CAST_FROM(from_u16, uint16_t, WRAPPED)
CAST_FROM(from_u32, uint32_t, WRAPPED)
CAST_FROM(from_u64, uint64_t, WRAPPED)
CAST_FROM(from_f32, float, SATURATED)
CAST_FROM(from_f64, double, SATURATED)
/* NOLINTEND(bugprone-signed-char-misuse, bugprone-branch-clone) */

/* Halves and booleans go by way of floats, which hold them exactly. */
static void from_narrow(uint8_t *dst, slab_dtype to, const uint8_t *src, number from, size_t count)
{
    float tile[TILE];
    for (size_t done = 0; done < count; done += TILE) {
        size_t n = SLAB_MIN(count - done, TILE);
        for (size_t i = 0; i < n; i++) {
            uint16_t half = 0;
            if (from == F16) memcpy(&half, src + 2 * (done + i), 2);
            tile[i] = from == F16 ? slab_half_to(half) : (float)(src[done + i] != 0);
        }
        from_f32(dst + done * to.size, number_of(to), (const uint8_t *)tile, n);
    }
}

static void to_complex(uint8_t *dst, slab_dtype to, const uint8_t *src, slab_dtype from,
                       size_t count)
{
    slab_dtype real = SLAB_DTYPE(FLOAT, to.size / 2);
    if (from.kind == SLAB_KIND_COMPLEX) {
        slab_cast(dst, real, src, SLAB_DTYPE(FLOAT, from.size / 2), 2 * count);
        return;
    }
    memset(dst, 0, count * to.size);
    for (size_t i = 0; i < count; i++)
        slab_cast(dst + i * to.size, real, src + i * from.size, from, 1);
}

static void pad_text(uint8_t *dst, slab_dtype to, const uint8_t *src, slab_dtype from, size_t count)
{
    memset(dst, 0, count * to.size);
    for (size_t i = 0; i < count; i++) {
        if (to.kind == from.kind)
            memcpy(dst + i * to.size, src + i * from.size, from.size);
        else
            from_u8(dst + i * to.size, U32, src + i * from.size, from.size);
    }
}

void slab_cast(void *dst, slab_dtype to, const void *src, slab_dtype from, size_t count)
{
    if (from.kind == SLAB_KIND_FLOAT && from.size == 4 && to.size == 2 &&
        (to.kind == SLAB_KIND_FLOAT || to.kind == SLAB_KIND_BFLOAT)) {
        slab_kernels_best()->narrow(dst, src, count, to.kind == SLAB_KIND_BFLOAT);
        return;
    }
    number source = number_of(from), target = number_of(to);
    if (count == 0) return;
    if (to.size == from.size && (to.kind == from.kind || (source == I64 && target == I64))) {
        memcpy(dst, src, count * to.size);
        return;
    }
    if (to.kind == SLAB_KIND_COMPLEX) {
        to_complex(dst, to, src, from, count);
        return;
    }
    switch (source) {
    case I8: from_i8(dst, target, src, count); break;
    case I16: from_i16(dst, target, src, count); break;
    case I32: from_i32(dst, target, src, count); break;
    case I64: from_i64(dst, target, src, count); break;
    case U8: from_u8(dst, target, src, count); break;
    case U16: from_u16(dst, target, src, count); break;
    case U32: from_u32(dst, target, src, count); break;
    case U64: from_u64(dst, target, src, count); break;
    case F32: from_f32(dst, target, src, count); break;
    case F64: from_f64(dst, target, src, count); break;
    case F16:
    case BOOL: from_narrow(dst, to, src, source, count); break;
    case OTHER: pad_text(dst, to, src, from, count); break;
    }
}
