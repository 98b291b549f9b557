/* GRIB's forms of numbers. All are big-endian. */
#ifndef SLAB_CODEC_GRIB_NUMBERS_H
#define SLAB_CODEC_GRIB_NUMBERS_H

#include "base/bytes.h"

#include <math.h>
#include <string.h>

/* A field has at most this many points. */
#define SLAB_GRIB_MAX_POINTS ((int64_t)1 << 28)

static inline int64_t slab_grib_unsigned(const uint8_t *data, int width)
{
    return (int64_t)slab_load_be(data, width);
}

/* Sign and magnitude. */
static inline int64_t slab_grib_signed(const uint8_t *data, int width)
{
    uint64_t bits = slab_load_be(data, width), sign = (uint64_t)1 << (8 * width - 1);
    return bits & sign ? -(int64_t)(bits ^ sign) : (int64_t)bits;
}

static inline double slab_grib_ieee(const uint8_t *data)
{
    uint32_t bits = (uint32_t)slab_load_be(data, 4);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline double slab_grib_ibm(const uint8_t *data)
{
    double size = ldexp((double)slab_load_be(data + 1, 3), 4 * ((data[0] & 127) - 64) - 24);
    return data[0] & 128 ? -size : size;
}

/* By repeated multiplying or dividing, as ecCodes gets it, which decides the last bit of values. */
static inline double slab_grib_power_of_ten(int64_t exponent)
{
    double power = 1;
    for (; exponent < 0; exponent++) power /= 10;
    for (; exponent > 0; exponent--) power *= 10;
    return power;
}

#endif
