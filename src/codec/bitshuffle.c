/* The HDF5 plug-in bitshuffle: blocks of transposed bits, each compressed by LZ4, zstd or nothing.
 */
#include "base/checked.h"
#include "codec/bit_planes.h"
#include "codec/codec.h"
#include "codec/decoder_state.h"
#include "codec/lz4.h"
#include "codec/zstd_api.h"

#include <string.h>

enum { ITEM_SIZE = 2, BLOCK_ITEMS = 3 }; /* in `params`, after the plug-in's version */
enum { NONE = 0, LZ4 = 2, ZSTD = 3 };    /* in `item_size` */

static bool expand(const slab_codec *codec, const slab_codec_output *output, slab_cursor *in,
                   uint8_t *out, size_t size)
{
    size_t stored = codec->item_size == NONE ? size : slab_cursor_be(in, 4);
    const uint8_t *block = slab_cursor_take(in, stored);
    if (!block) return false;
    if (codec->item_size == LZ4) return slab_lz4_expand(block, stored, out, size);
    if (codec->item_size == NONE) return memcpy(out, block, size);
    ZSTD_DCtx *zstd = slab_decoder_state_zstd(output->workbuf);
    return zstd && ZSTD_decompressDCtx(zstd, out, size, block, stored) == size;
}

static slab_status decode(const slab_codec *codec, const slab_codec_output *output,
                          slab_decoded *view, slab_error *err)
{
    slab_cursor in = slab_cursor_over(view->data, view->size);
    size_t item = codec->params[ITEM_SIZE], size = view->size, block = codec->params[BLOCK_ITEMS];
    if (codec->item_size != NONE) {
        size = slab_cursor_be(&in, 8);
        block = slab_cursor_be(&in, 4) / item;
    }
    if (!block) block = SLAB_MAX(8192 / item / 8 * 8, 128);
    if (in.failed || size % item || block % 8) return slab_codec_corrupt(err, "a corrupt header");
    if (size > output->capacity) return SLAB_CODEC_TOO_LONG;
    size_t done = 0;
    for (size_t count; (count = SLAB_MIN(block, (size - done) / item / 8 * 8));) {
        uint8_t *out = output->data + done;
        if (!expand(codec, output, &in, out, count * item))
            return slab_codec_corrupt(err, "corrupt or truncated data");
        slab_bits_unshuffle(out, output->temp, count, item);
        done += count * item;
    }
    if (slab_cursor_left(&in) != size - done) return slab_codec_corrupt(err, "a wrong length");
    if (done < size) memcpy(output->data + done, in.at, size - done);
    *view = (slab_decoded){output->data, size, 1};
    return SLAB_OK;
}

static void from_hdf5(slab_codec *codec, slab_cursor values)
{
    for (int i = 0; i < SLAB_CODEC_PARAMS; i++) codec->params[i] = slab_cursor_le(&values, 4);
    codec->item_size = slab_cursor_le(&values, 4);
}

static bool valid(const slab_codec *codec)
{
    return codec->params[ITEM_SIZE] && codec->item_size <= ZSTD && codec->item_size != 1;
}

/* A block may be as small as eight bytes, and each has a length and a frame. */
static uint64_t bound(const slab_codec *codec, uint64_t size)
{
    uint64_t block = (uint64_t)codec->params[BLOCK_ITEMS] * codec->params[ITEM_SIZE];
    return slab_codec_size_sum(size,
                               size / 7 + size / SLAB_MAX(block ? block : 128, 8) * 24 + 4096);
}

const slab_codec_ops slab_codec_bitshuffle = {
    .name = "bitshuffle",
    .hdf5_filter = 32008,
    .params = {"major", "minor", "item_size", "block_items"},
    .from_hdf5 = from_hdf5,
    .decode = decode,
    .valid = valid,
    .bound = bound,
    .temp = slab_codec_same_size,
};
