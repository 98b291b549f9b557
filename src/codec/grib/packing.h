/* The packings of GRIB. Each turns a field's data into `count` floats, with NaN for missing ones.
 */
#ifndef SLAB_CODEC_GRIB_PACKING_H
#define SLAB_CODEC_GRIB_PACKING_H

#include "base/error.h"
#include "codec/grib/numbers.h"

#include "codec/kernels/kernels.h"
/* Values that are unpacked at a time, so that they stay in the CPU's cache. */
#define SLAB_GRIB_TILE 2048

typedef struct slab_grib_packed {
    const uint8_t *settings; /* section 5, of at least the template's size */
    size_t settings_size;
    const uint8_t *data;
    size_t size;
    size_t count;
    int bits;
    /* A value is (integer * binary + reference) * decimal. */
    double binary;
    double reference;
    double decimal;
    const slab_kernels *kernels;
} slab_grib_packed;

typedef slab_status slab_grib_unpack_fn(const slab_grib_packed *packed, float *out,
                                        slab_error *err);
slab_grib_unpack_fn slab_grib_unpack_simple, slab_grib_unpack_ieee, slab_grib_unpack_runs,
    slab_grib_unpack_complex, slab_grib_unpack_ccsds, slab_grib_unpack_png, slab_grib_unpack_jpeg;

#define slab_grib_short(err) slab_fail(err, SLAB_ERR_FORMAT, "the packed data is too short")

/* The integers are signed if they have fewer than 32 `bits`. */
void slab_grib_scale(const slab_grib_packed *packed, const uint32_t *integers, size_t count,
                     int bits, float *out);

/* Up to 56 bits from bit `at` of the data, with zeros past its end. */
static inline uint64_t slab_grib_bits(const slab_grib_packed *packed, uint64_t at, int bits)
{
    uint64_t word = 0;
    size_t first = at / 8;
    if (first + 8 <= packed->size)
        memcpy(&word, packed->data + first, 8);
    else if (first < packed->size)
        memcpy(&word, packed->data + first, packed->size - first);
    return __builtin_bswap64(word) << at % 8 >> 1 >> (63 - bits);
}

/* `count` integers of up to 32 `bits` from bit `at`, each plus `add`. Writes up to 7 more. */
static inline void slab_grib_take(const slab_grib_packed *packed, uint64_t at, int bits,
                                  size_t count, uint32_t add, uint32_t *out)
{
    if (bits <= SLAB_KERNEL_MAX_BITS &&
        (at + count * (size_t)bits) / 8 + SLAB_KERNEL_OVERREAD <= packed->size) {
        packed->kernels->unpack(out, packed->data + at / 8, at % 8, (unsigned)bits, count, add);
        return;
    }
    for (size_t i = 0; i < count; i++)
        out[i] = (uint32_t)slab_grib_bits(packed, at + i * (size_t)bits, bits) + add;
}

/* Of complex packing. With none, every value is the reference. */
size_t slab_grib_group_count(const slab_grib_packed *p);

#endif
