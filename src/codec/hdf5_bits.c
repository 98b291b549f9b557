#include "codec/hdf5_bits.h"

#include "base/checked.h"

#include <math.h>
#include <string.h>

#define SIZE_OF(flags) ((flags) & 0xff)
#define SCALE_OFFSET_HEADER 21

static uint64_t low_bits(unsigned count)
{
    return count < 64 ? ((uint64_t)1 << count) - 1 : UINT64_MAX;
}

static void store(uint32_t flags, uint64_t value, uint8_t *out)
{
    if (flags & SLAB_BITS_BIG_ENDIAN) value = slab_load_be(&value, SIZE_OF(flags));
    memcpy(out, &value, SIZE_OF(flags));
}

/* The `index`th number of `width` bits, which are stored from the highest down. */
static uint64_t packed_at(const uint8_t *data, size_t index, unsigned width)
{
    size_t first = index * width, end = first + width;
    unsigned __int128 bits = 0;
    for (size_t at = first / 8; at < (end + 7) / 8; at++) bits = bits << 8 | data[at];
    return (uint64_t)(bits >> (-end & 7)) & low_bits(width);
}

static bool size_valid(const slab_codec *codec)
{
    unsigned size = SIZE_OF(codec->params[0]);
    return size == 1 || size == 2 || size == 4 || size == 8;
}

static bool field_valid(const slab_codec *codec)
{
    return size_valid(codec) && codec->params[1] &&
           (uint64_t)codec->params[1] + codec->params[2] <= 8 * (uint64_t)SIZE_OF(codec->params[0]);
}

static slab_status copy(const slab_codec_output *output, slab_decoded *view)
{
    if (view->size > output->capacity) return SLAB_CODEC_TOO_LONG;
    if (view->size) memcpy(output->data, view->data, view->size);
    view->data = output->data;
    return SLAB_OK;
}

void slab_bits_widen(const uint32_t *params, const uint8_t *in, uint8_t *out, size_t count)
{
    int size = SIZE_OF(params[0]);
    uint64_t sign = params[0] & SLAB_BITS_SIGNED ? (uint64_t)1 << (params[1] - 1) : 0;
    for (; count--; in += size, out += size) {
        uint64_t value =
            params[0] & SLAB_BITS_BIG_ENDIAN ? slab_load_be(in, size) : slab_load_le(in, size);
        store(params[0], ((value >> params[2] & low_bits(params[1])) ^ sign) - sign, out);
    }
}

static slab_status decode_precision(const slab_codec *codec, const slab_codec_output *output,
                                    slab_decoded *view, slab_error *err)
{
    (void)err;
    SLAB_TRY(copy(output, view));
    slab_bits_widen(codec->params, output->data, output->data,
                    view->size / SLAB_MAX(SIZE_OF(codec->params[0]), 1));
    return SLAB_OK;
}

const slab_codec_ops slab_codec_precision = {.name = "precision",
                                             .params = {"flags", "bits", "lowest"},
                                             .decode = decode_precision,
                                             .valid = field_valid,
                                             .bound = slab_codec_same_size};

/* In the two filters `item_size` is the count of elements in a chunk. */
static slab_status decode_nbit(const slab_codec *codec, const slab_codec_output *output,
                               slab_decoded *view, slab_error *err)
{
    const uint32_t *params = codec->params;
    size_t size = SIZE_OF(params[0]), count = codec->item_size;
    if (params[0] & SLAB_BITS_UNPACKED) return copy(output, view);
    if (count * size > output->capacity) return SLAB_CODEC_TOO_LONG;
    if (view->size < (count * params[1] + 7) / 8) return slab_codec_corrupt(err, "truncated data");
    for (size_t i = 0; i < count; i++)
        store(params[0], packed_at(view->data, i, params[1]) << params[2], output->data + i * size);
    *view = (slab_decoded){output->data, count * size, 1};
    return SLAB_OK;
}

static void take_values(slab_cursor values, uint32_t *out, size_t count)
{
    for (size_t i = 0; i < count; i++) out[i] = (uint32_t)slab_cursor_le(&values, 4);
}

static void nbit_from_hdf5(slab_codec *codec, slab_cursor values)
{
    enum { UNPACKED = 1, COUNT, CLASS, SIZE, ORDER, BITS, LOWEST, ALL, ATOMIC = 1 };
    uint32_t v[ALL];
    take_values(values, v, ALL);
    codec->item_size = v[COUNT];
    if (v[UNPACKED])
        memcpy(codec->params, (uint32_t[]){1 | SLAB_BITS_UNPACKED, 8}, 2 * sizeof *v);
    else if (v[CLASS] == ATOMIC && v[SIZE] <= 8)
        memcpy(codec->params,
               (uint32_t[]){v[SIZE] | (v[ORDER] ? SLAB_BITS_BIG_ENDIAN : 0), v[BITS], v[LOWEST]},
               3 * sizeof *v);
}

const slab_codec_ops slab_codec_nbit = {.name = "nbit",
                                        .hdf5_filter = 5,
                                        .params = {"flags", "bits", "lowest"},
                                        .from_hdf5 = nbit_from_hdf5,
                                        .decode = decode_nbit,
                                        .valid = field_valid};

/* The bits of the float that is `steps` over `power` above the one with the bits `least`. */
static uint64_t unscaled(uint64_t steps, uint64_t least, size_t size, double power)
{
    if (size == 8) {
        double value;
        memcpy(&value, &least, sizeof value);
        value += (double)(int64_t)steps / power;
        return slab_load_le(&value, sizeof value);
    }
    float value;
    memcpy(&value, &least, sizeof value);
    value += (float)(int32_t)steps / (float)power;
    return slab_load_le(&value, sizeof value);
}

static slab_status decode_scale_offset(const slab_codec *codec, const slab_codec_output *output,
                                       slab_decoded *view, slab_error *err)
{
    uint32_t flags = codec->params[0];
    size_t size = SIZE_OF(flags), count = codec->item_size;
    if (flags & SLAB_BITS_UNPACKED) return copy(output, view);
    if (count * size > output->capacity) return SLAB_CODEC_TOO_LONG;
    slab_cursor in = slab_cursor_over(view->data, view->size);
    const uint8_t *header = slab_cursor_take(&in, SCALE_OFFSET_HEADER);
    unsigned width = header ? (unsigned)slab_load_le(header, 4) : 0;
    if (!header || width > 8 * size || slab_cursor_left(&in) < (count * width + 7) / 8)
        return slab_codec_corrupt(err, "corrupt or truncated data");
    uint64_t least = slab_load_le(header + 5, SLAB_MIN(header[4], 8));
    int32_t digits = (int32_t)codec->params[1];
    double power = size == 8 ? pow(10, digits) : powf(10, (float)digits);
    for (size_t i = 0; i < count; i++) {
        uint64_t value = packed_at(in.at, i, width);
        if (width == 8 * size)
            value = slab_load_le(in.at + i * size, (int)size);
        else if (flags & SLAB_BITS_HAS_FILL && value == low_bits(width))
            value = slab_load_le(&codec->params[2], 8);
        else
            value = flags & SLAB_BITS_FLOAT ? unscaled(value, least, size, power) : value + least;
        store(flags, value, output->data + i * size);
    }
    *view = (slab_decoded){output->data, count * size, 1};
    return SLAB_OK;
}

static void scale_offset_from_hdf5(slab_codec *codec, slab_cursor values)
{
    enum { METHOD, FACTOR, COUNT, IS_FLOAT, SIZE, SIGN, ORDER, HAS_FILL, FILL, ALL = FILL + 2 };
    enum { BY_DIGITS = 0, INTEGERS = 2 };
    uint32_t v[ALL];
    take_values(values, v, ALL);
    if (v[METHOD] != (v[IS_FLOAT] ? BY_DIGITS : INTEGERS) || v[SIZE] > 8) return;
    codec->item_size = v[COUNT];
    codec->params[0] = v[SIZE] | (v[ORDER] ? SLAB_BITS_BIG_ENDIAN : 0) |
                       (v[IS_FLOAT] ? SLAB_BITS_FLOAT : 0) |
                       (v[HAS_FILL] ? SLAB_BITS_HAS_FILL : 0) |
                       (!v[IS_FLOAT] && v[FACTOR] == 8 * v[SIZE] ? SLAB_BITS_UNPACKED : 0);
    codec->params[1] = v[FACTOR];
    memcpy(&codec->params[2], &v[FILL], 2 * sizeof *v);
}

const slab_codec_ops slab_codec_hdf5_scale_offset = {
    .name = "scaleoffset",
    .hdf5_filter = 6,
    .params = {"flags", "digits", "fill_low", "fill_high"},
    .from_hdf5 = scale_offset_from_hdf5,
    .decode = decode_scale_offset,
    .valid = size_valid};
