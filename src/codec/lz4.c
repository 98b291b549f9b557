#include "codec/lz4.h"

#include "base/checked.h"
#include "codec/codec.h"
#include "codec/kernels/kernels.h"

#include <limits.h>
#include <lz4.h>

bool slab_lz4_expand(const uint8_t *in, size_t in_size, uint8_t *out, size_t size)
{
    const slab_kernels *kernels = slab_kernels_best();
    if (kernels->lz4) return kernels->lz4(in, in_size, out, size);
    return in_size <= INT_MAX && size <= INT_MAX &&
           LZ4_decompress_safe((const char *)in, (char *)out, (int)in_size, (int)size) == (int)size;
}

static slab_status decode_lz4(const slab_codec *codec, const slab_codec_output *output,
                              slab_decoded *view, slab_error *err)
{
    (void)codec;
    slab_cursor in = slab_cursor_over(view->data, view->size);
    size_t size = slab_cursor_le(&in, 4);
    if (size > output->capacity) return SLAB_CODEC_TOO_LONG;
    if (in.failed || !slab_lz4_expand(in.at, slab_cursor_left(&in), output->data, size))
        return slab_codec_corrupt(err, "corrupt or truncated data");
    *view = (slab_decoded){output->data, size, 1};
    return SLAB_OK;
}

static slab_status decode_hdf5_lz4(const slab_codec *codec, const slab_codec_output *output,
                                   slab_decoded *view, slab_error *err)
{
    (void)codec;
    slab_cursor in = slab_cursor_over(view->data, view->size);
    size_t size = slab_cursor_be(&in, 8), block_size = slab_cursor_be(&in, 4);
    if (in.failed || (size && !block_size)) return slab_codec_corrupt(err, "corrupt header");
    if (size > output->capacity) return SLAB_CODEC_TOO_LONG;
    for (size_t done = 0; done < size; done += block_size) {
        size_t length = SLAB_MIN(block_size, size - done), stored = slab_cursor_be(&in, 4);
        const uint8_t *block = slab_cursor_take(&in, stored);
        if (!block) return slab_codec_corrupt(err, "truncated data");
        if (stored == length)
            memcpy(output->data + done, block, length);
        else if (!slab_lz4_expand(block, stored, output->data + done, length))
            return slab_codec_corrupt(err, "corrupt data");
    }
    *view = (slab_decoded){output->data, size, 1};
    return SLAB_OK;
}

const slab_codec_ops slab_codec_lz4 = {
    .name = "lz4",
    .zarr_name = "lz4",
    .decode = decode_lz4,
};

const slab_codec_ops slab_codec_hdf5_lz4 = {
    .name = "hdf5-lz4",
    .hdf5_filter = 32004,
    .decode = decode_hdf5_lz4,
};
