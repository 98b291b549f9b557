/* zlib and gzip over a whole buffer. Bytes after the end are treated as numcodecs and HDF5 treat
 * them: gzip takes only zeros, and zlib, whose checksum has passed by then, ignores them. */
#include "codec/codec.h"
#include "codec/decoder_state.h"

#include <libdeflate.h>

static slab_status deflate_status(enum libdeflate_result result, slab_error *err)
{
    if (result == LIBDEFLATE_SUCCESS) return SLAB_OK;
    if (result == LIBDEFLATE_INSUFFICIENT_SPACE) return SLAB_CODEC_TOO_LONG;
    return slab_codec_corrupt(err, "corrupt or truncated data");
}

static slab_status decode_zlib(const slab_codec *codec, const slab_codec_output *output,
                               slab_decoded *view, slab_error *err)
{
    (void)codec;
    struct libdeflate_decompressor *deflate = slab_decoder_state_deflate(output->workbuf);
    if (!deflate) return slab_fail_memory(err);
    size_t size = 0;
    SLAB_TRY(deflate_status(libdeflate_zlib_decompress(deflate, view->data, view->size,
                                                       output->data, output->capacity, &size),
                            err));
    *view = (slab_decoded){output->data, size, 1};
    return SLAB_OK;
}

static slab_status decode_gzip(const slab_codec *codec, const slab_codec_output *output,
                               slab_decoded *view, slab_error *err)
{
    (void)codec;
    struct libdeflate_decompressor *deflate = slab_decoder_state_deflate(output->workbuf);
    if (!deflate) return slab_fail_memory(err);
    size_t read = 0, size = 0;
    do {
        size_t used = 0, made = 0;
        SLAB_TRY(deflate_status(libdeflate_gzip_decompress_ex(
                                    deflate, view->data + read, view->size - read,
                                    output->data + size, output->capacity - size, &used, &made),
                                err));
        size += made;
        read += used;
        while (read < view->size && view->data[read] == 0) read++;
    } while (read < view->size);
    *view = (slab_decoded){output->data, size, 1};
    return SLAB_OK;
}

const slab_codec_ops slab_codec_zlib = {
    .name = "zlib",
    .zarr_name = "zlib",
    .hdf5_filter = 1,
    .decode = decode_zlib,
    .streams = true,
};

const slab_codec_ops slab_codec_gzip = {
    .name = "gzip",
    .zarr_name = "gzip",
    .decode = decode_gzip,
    .streams = true,
};
