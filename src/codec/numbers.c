/* numcodecs' delta, fixedscaleoffset and astype, with NumPy's arithmetic bit for bit. */
#include "base/checked.h"
#include "codec/codec.h"
#include "codec/kernels/kernels.h"
#include "codec/unpack.h"

#define TILE 512

typedef union tile {
    uint64_t integers[TILE];
    float singles[TILE];
    double doubles[TILE];
} tile;

static bool type_valid(slab_dtype type)
{
    return slab_dtype_valid(type) && type.size <= 8 &&
           (slab_dtype_is_number(type) || type.kind == SLAB_KIND_DATETIME ||
            type.kind == SLAB_KIND_TIMEDELTA);
}

static bool valid(const slab_codec *codec)
{
    slab_dtype from = codec->encoded.type, to = codec->decoded.type;
    if (!type_valid(from) || !type_valid(to)) return false;
    /* NumPy would convert between two units of time, which a cast here does not. */
    return !*from.unit || !*to.unit || strcmp(from.unit, to.unit) == 0;
}

/* The size of the smallest float that NumPy deems to hold `type`. */
static uint32_t float_size(slab_dtype type)
{
    return type.kind == SLAB_KIND_FLOAT ? type.size : SLAB_MIN(2 * type.size, 8);
}

/* The type that NumPy computes a step in. All integers wrap alike, so 64 bits stand for them. */
static slab_dtype working_type(const slab_codec *codec)
{
    slab_dtype from = codec->encoded.type, to = codec->decoded.type;
    if (codec->id == SLAB_CODEC_SCALE_OFFSET)
        return from.kind == SLAB_KIND_FLOAT ? from : SLAB_DTYPE(FLOAT, 8);
    if (from.kind == SLAB_KIND_FLOAT || to.kind == SLAB_KIND_FLOAT)
        return SLAB_DTYPE(FLOAT, SLAB_MAX(float_size(from), float_size(to)));
    bool mixed = (from.kind == SLAB_KIND_UINT && from.size == 8 && to.kind == SLAB_KIND_INT) ||
                 (to.kind == SLAB_KIND_UINT && to.size == 8 && from.kind == SLAB_KIND_INT);
    return mixed ? SLAB_DTYPE(FLOAT, 8) : SLAB_DTYPE(INT, 8);
}

static float round_to_half(double value)
{
    uint16_t half;
    float rounded;
    slab_cast(&half, SLAB_DTYPE(FLOAT, 2), &value, SLAB_DTYPE(FLOAT, 8), 1);
    slab_cast(&rounded, SLAB_DTYPE(FLOAT, 4), &half, SLAB_DTYPE(FLOAT, 2), 1);
    return rounded;
}

/* Half floats are held as singles and rounded after each operation. */
static void accumulate(tile *values, size_t count, slab_dtype type)
{
    if (type.kind != SLAB_KIND_FLOAT) {
        for (size_t i = 1; i < count; i++) values->integers[i] += values->integers[i - 1];
    } else if (type.size == 8) {
        for (size_t i = 1; i < count; i++) values->doubles[i] += values->doubles[i - 1];
    } else if (type.size == 4) {
        for (size_t i = 1; i < count; i++) values->singles[i] += values->singles[i - 1];
    } else {
        for (size_t i = 1; i < count; i++)
            values->singles[i] = round_to_half(values->singles[i - 1] + values->singles[i]);
    }
}

static void unscale(tile *values, size_t count, slab_dtype type, double scale, double offset)
{
    if (type.size == 8) {
        for (size_t i = 0; i < count; i++) values->doubles[i] = values->doubles[i] / scale + offset;
    } else if (type.size == 4) {
        for (size_t i = 0; i < count; i++)
            values->singles[i] = values->singles[i] / (float)scale + (float)offset;
    } else {
        float divisor = round_to_half(scale), addend = round_to_half(offset);
        for (size_t i = 0; i < count; i++)
            values->singles[i] =
                round_to_half(round_to_half(values->singles[i] / divisor) + addend);
    }
}

static slab_status decode(const slab_codec *codec, const slab_codec_output *output,
                          slab_decoded *view, slab_error *err)
{
    slab_dtype from = codec->encoded.type, to = codec->decoded.type, working = working_type(codec);
    slab_dtype held = working.size == 2 ? SLAB_DTYPE(FLOAT, 4) : working;
    if (view->size % from.size) return slab_codec_corrupt(err, "the data ends within an element");
    size_t total = view->size / from.size;
    if (total > output->capacity / to.size) return SLAB_CODEC_TOO_LONG;

    const slab_kernels *kernels = slab_kernels_best();
    tile swapped, values;
    uint8_t *slots = (uint8_t *)&values;
    size_t carried = 0; /* 1 once the first slot holds the running sum of the tiles before */
    for (size_t done = 0, count; done < total; done += count) {
        count = SLAB_MIN(total - done, TILE - 1);
        const uint8_t *in = view->data + done * from.size;
        uint8_t *out = output->data + done * to.size;
        if (codec->encoded.big_endian && from.size > 1) {
            kernels->swap((uint8_t *)&swapped, in, count, from.size);
            in = (const uint8_t *)&swapped;
        }
        if (codec->id == SLAB_CODEC_CAST) {
            slab_cast(out, to, in, from, count);
        } else {
            slab_cast(slots + carried * held.size, held, in, from, count);
            if (codec->id == SLAB_CODEC_DELTA)
                accumulate(&values, carried + count, working);
            else
                unscale(&values, count, working, codec->scale, codec->offset);
            slab_cast(out, to, slots + carried * held.size, held, count);
        }
        if (codec->id == SLAB_CODEC_DELTA) {
            memmove(slots, slots + (carried + count - 1) * held.size, held.size);
            carried = 1;
        }
        if (codec->decoded.big_endian && to.size > 1) kernels->swap(out, out, count, to.size);
    }
    *view = (slab_decoded){output->data, total * to.size, 1};
    return SLAB_OK;
}

static uint64_t bound(const slab_codec *codec, uint64_t size)
{
    return slab_codec_size_times(size / codec->decoded.type.size, codec->encoded.type.size);
}

/* Their settings in Zarr are types, which format/zarr/codec.c reads. */
#define NUMBERS .decode = decode, .valid = valid, .bound = bound, .role = SLAB_CODEC_ROLE_NUMBERS

const slab_codec_ops slab_codec_delta = {.name = "delta", NUMBERS};
const slab_codec_ops slab_codec_scale_offset = {.name = "fixedscaleoffset", NUMBERS};
const slab_codec_ops slab_codec_cast = {.name = "astype", NUMBERS};
