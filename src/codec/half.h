/* IEEE 754 half precision, held in a uint16_t. */
#ifndef SLAB_CODEC_HALF_H
#define SLAB_CODEC_HALF_H

#include <math.h>
#include <stdint.h>
#include <string.h>

static inline float slab_half_to(uint16_t half)
{
    uint32_t exponent = half >> 10 & 0x1f, fraction = half & 0x3ff, bits;
    float value = (float)fraction * 0x1p-24F; /* if subnormal */
    memcpy(&bits, &value, 4);
    if (exponent) bits = (exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13;
    bits |= (uint32_t)(half & 0x8000) << 16;
    memcpy(&value, &bits, 4);
    return value;
}

/* Rounds to nearest, ties to even. */
static inline uint16_t slab_half_from(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, 8);
    uint16_t sign = (uint16_t)(bits >> 48 & 0x8000);
    double size = fabs(value);
    if (size != size) return sign | 0x7e00;
    if (size >= 65520) return sign | 0x7c00;
    if (size < 0x1p-14) return sign | (uint16_t)nearbyint(size * 0x1p24);
    bits = (bits & INT64_MAX) - ((uint64_t)(1023 - 15) << 52);
    return sign | (uint16_t)((bits + ((uint64_t)1 << 41) - 1 + (bits >> 42 & 1)) >> 42);
}

#endif
