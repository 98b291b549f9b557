/* Zarr's cast_value, and its scale_offset on integers. A value that cannot be given is an error. */
#include "base/checked.h"
#include "codec/codec.h"
#include "codec/finish.h"
#include "codec/kernels/kernels.h"
#include "codec/unpack.h"

#include <math.h>
#include <string.h>

#define TILE 512

static bool valid(const slab_codec *codec)
{
    slab_dtype from = codec->encoded.type, to = codec->decoded.type;
    if (!slab_dtype_valid(from) || !slab_dtype_valid(to) || !slab_dtype_is_number(from) ||
        !slab_dtype_is_number(to) || codec->decoded.big_endian)
        return false;
    return codec->id == SLAB_CODEC_CAST_VALUE ||
           (slab_dtype_is_integer(to) && slab_dtype_equal(from, to) && fabs(codec->scale) >= 1 &&
            fabs(codec->scale) < 0x1p53 && fabs(codec->offset) < 0x1p53);
}

static slab_status unscale(const slab_codec *codec, const uint8_t *in, uint8_t *out, size_t count,
                           slab_error *err)
{
    int size = (int)codec->decoded.type.size;
    __int128 range = (__int128)1 << 8 * size, scale = (int64_t)codec->scale;
    __int128 least = codec->decoded.type.kind == SLAB_KIND_INT ? -range / 2 : 0;
    for (; count--; in += size, out += size) {
        __int128 stored = slab_load_le(in, size);
        if (stored >= least + range) stored -= range;
        __int128 value = stored / scale + (int64_t)codec->offset;
        if (stored % scale || value < least || value >= least + range)
            return slab_codec_corrupt(err, "a value is not whole, or does not fit, once unscaled");
        memcpy(out, &value, (size_t)size);
    }
    return SLAB_OK;
}

/* If params[0] is set, the stored value `scale` stands for `offset`. With params[1] the rounding is
 * not ours, so none may be needed, as it is not for what the array held. With params[2] integers
 * wrap. */
static slab_status cast(const slab_codec *codec, uint8_t *in, uint8_t *out, size_t count,
                        slab_error *err)
{
    slab_dtype from = codec->encoded.type, to = codec->decoded.type;
    double stored[TILE];
    bool mapped[TILE];
    slab_cast(stored, SLAB_DTYPE(FLOAT, 8), in, from, count);
    for (size_t i = 0; i < count; i++) {
        mapped[i] = codec->params[0] &&
                    (stored[i] == codec->scale || (isnan(stored[i]) && isnan(codec->scale)));
        if (mapped[i]) memset(in + i * from.size, 0, from.size);
        if (!mapped[i] && to.kind != SLAB_KIND_FLOAT && stored[i] != trunc(stored[i]))
            return slab_codec_corrupt(err, "%g is stored for an integer", stored[i]);
    }
    slab_cast(out, to, in, from, count);
    if (codec->params[1]) {
        double decoded[TILE];
        slab_cast(decoded, SLAB_DTYPE(FLOAT, 8), out, to, count);
        for (size_t i = 0; i < count; i++)
            if (!mapped[i] && !isnan(stored[i]) &&
                (decoded[i] != stored[i] ||
                 (from.kind != SLAB_KIND_FLOAT && fabs(stored[i]) >= 0x1p53)))
                return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                                 "cast_value would round %.17g, which is only done to the nearest",
                                 stored[i]);
    }
    if (!codec->params[2] && slab_cast_check(out, to, in, from, count, NULL) != SLAB_OK)
        return slab_codec_corrupt(err, "a stored value does not fit the array's type");
    for (size_t i = 0; i < count; i++)
        if (mapped[i]) slab_cast(out + i * to.size, to, &codec->offset, SLAB_DTYPE(FLOAT, 8), 1);
    return SLAB_OK;
}

static slab_status decode(const slab_codec *codec, const slab_codec_output *output,
                          slab_decoded *view, slab_error *err)
{
    size_t from = codec->encoded.type.size, to = codec->decoded.type.size;
    size_t total = view->size / from;
    if (view->size % from) return slab_codec_corrupt(err, "the data ends within an element");
    if (total > output->capacity / to) return SLAB_CODEC_TOO_LONG;
    uint64_t tile[TILE];
    for (size_t done = 0, count; done < total; done += count) {
        count = SLAB_MIN(total - done, TILE);
        uint8_t *in = memcpy(tile, view->data + done * from, count * from);
        uint8_t *out = output->data + done * to;
        if (codec->encoded.big_endian && from > 1) slab_kernels_best()->swap(in, in, count, from);
        SLAB_TRY(codec->id == SLAB_CODEC_CAST_VALUE ? cast(codec, in, out, count, err)
                                                    : unscale(codec, in, out, count, err));
    }
    *view = (slab_decoded){output->data, total * to, 1};
    return SLAB_OK;
}

static uint64_t bound(const slab_codec *codec, uint64_t size)
{
    return slab_codec_size_times(size / codec->decoded.type.size, codec->encoded.type.size);
}

#define NUMBERS .decode = decode, .valid = valid, .bound = bound, .role = SLAB_CODEC_ROLE_NUMBERS
const slab_codec_ops slab_codec_cast_value = {
    .name = "cast_value", .params = {"maps", "exact", "wraps"}, NUMBERS};
const slab_codec_ops slab_codec_integer_scale = {.name = "scale_offset", NUMBERS};
