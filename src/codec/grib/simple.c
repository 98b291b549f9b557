/* The packings that need no more than a row of integers, and what the others share. */
#include "base/checked.h"
#include "codec/grib/packing.h"
#include "codec/kernels/kernels.h"

#include <float.h>

SLAB_VECTORISED static void scale(const int32_t *restrict integers, size_t count, double binary,
                                  double reference, double decimal, float *restrict out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = (float)((integers[i] * binary + reference) * decimal);
}

/* False if an integer has more bits than a float keeps. */
SLAB_VECTORISED static bool scale_as_floats(const uint32_t *restrict integers, size_t count,
                                            float binary, float reference, float *restrict out)
{
    uint32_t any = 0;
    for (size_t i = 0; i < count; i++) {
        any |= integers[i];
        out[i] = (float)(int32_t)integers[i] * binary + reference;
    }
    return any >> FLT_MANT_DIG == 0;
}

/* The product is then exact, and a sum of two floats rounds the same by way of a double. */
static bool floats_suffice(const slab_grib_packed *p)
{
    return p->decimal == 1 && p->binary >= 0x1p-100 && p->binary <= 0x1p100 &&
           fabs(p->reference) <= FLT_MAX && (float)p->reference == p->reference;
}

void slab_grib_scale(const slab_grib_packed *p, const uint32_t *integers, size_t count, int bits,
                     float *out)
{
    if (floats_suffice(p) &&
        scale_as_floats(integers, count, (float)p->binary, (float)p->reference, out))
        return;
    if (bits < 32)
        scale((const int32_t *)integers, count, p->binary, p->reference, p->decimal, out);
    for (size_t i = 0; bits >= 32 && i < count; i++)
        out[i] = (float)((integers[i] * p->binary + p->reference) * p->decimal);
}

slab_status slab_grib_unpack_simple(const slab_grib_packed *p, float *out, slab_error *err)
{
    size_t bits = (size_t)p->bits;
    if (bits > 64) return slab_fail(err, SLAB_ERR_FORMAT, "values have %zu bits", bits);
    if (p->count * bits > p->size * 8) return slab_grib_short(err);
    for (size_t i = 0; bits > 32 && i < p->count; i++) {
        uint64_t integer = slab_grib_bits(p, i * bits, p->bits - 32) << 32 |
                           slab_grib_bits(p, (i + 1) * bits - 32, 32);
        out[i] = (float)(((double)integer * p->binary + p->reference) * p->decimal);
    }
    uint32_t tile[SLAB_GRIB_TILE + 8];
    for (size_t done = 0; bits <= 32 && done < p->count; done += SLAB_GRIB_TILE) {
        size_t count = SLAB_MIN(p->count - done, SLAB_GRIB_TILE);
        slab_grib_take(p, done * bits, p->bits, count, 0, tile);
        slab_grib_scale(p, tile, count, p->bits, out + done);
    }
    return SLAB_OK;
}

slab_status slab_grib_unpack_ieee(const slab_grib_packed *p, float *out, slab_error *err)
{
    size_t size = 4 * (size_t)p->settings[11];
    if (size != 4 && size != 8)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "IEEE precision %zu is not supported",
                         size / 4);
    if (p->count * size > p->size) return slab_grib_short(err);
    for (size_t i = 0; i < p->count; i++) {
        uint64_t bits = slab_load_be(p->data + i * size, (int)size);
        double value;
        memcpy(&value, &bits, sizeof value);
        out[i] = (float)(size == 4 ? slab_grib_ieee(p->data + i * size) : value);
    }
    return SLAB_OK;
}

/* A level, and then the digits of how often it repeats, which are the numbers above the levels. */
slab_status slab_grib_unpack_runs(const slab_grib_packed *p, float *out, slab_error *err)
{
    int bits = p->settings[11];
    uint64_t highest = slab_load_be(p->settings + 12, 2),
             levels = slab_load_be(p->settings + 14, 2), end = p->size * 8;
    if (bits < 1 || bits > 16 || highest > levels || highest >> bits ||
        p->settings_size < 17 + 2 * levels)
        return slab_fail(err, SLAB_ERR_FORMAT, "the levels of the run lengths are invalid");
    double scale = slab_grib_power_of_ten(-slab_grib_signed(p->settings + 16, 1));
    uint64_t base = ((uint64_t)1 << bits) - 1 - highest, at = 0;
    for (size_t done = 0; done < p->count;) {
        if (at + (uint64_t)bits > end) return slab_grib_short(err);
        uint64_t level = slab_grib_bits(p, at, bits), length = 1, digit;
        at += (uint64_t)bits;
        for (uint64_t worth = 1; length <= p->count && at + (uint64_t)bits <= end &&
                                 (digit = slab_grib_bits(p, at, bits)) > highest;
             at += (uint64_t)bits) {
            length += worth * (digit - highest - 1);
            worth = SLAB_MIN(worth * base, (uint64_t)SLAB_GRIB_MAX_POINTS);
        }
        if (level > highest || length > p->count - done)
            return slab_fail(err, SLAB_ERR_FORMAT, "the run lengths are corrupt");
        float value =
            level ? (float)((double)slab_load_be(p->settings + 15 + 2 * level, 2) * scale) : NAN;
        while (length--) out[done++] = value;
    }
    return SLAB_OK;
}
