/* bzip2 over a whole buffer. Bytes after the end are ignored, as numcodecs and HDF5 ignore them. */
#include "codec/codec.h"
#include "codec/stream_decoder.h"

static slab_status decode(const slab_codec *codec, const slab_codec_output *output,
                          slab_decoded *view, slab_error *err)
{
    slab_stream_limit limit = {SLAB_BZ2_MEMORY, false};
    slab_stream_decoder *decoder = NULL;
    slab_stream_decoder_input input = {.data = view->data, .size = view->size};
    size_t size = 0, beyond = 0;
    uint8_t spare;
    slab_status rc = slab_stream_decoder_new(codec->id, &input, &limit, &decoder, err);
    if (rc == SLAB_OK)
        rc = slab_stream_decoder_read(decoder, output->data, output->capacity, &size, err);
    if (rc == SLAB_OK) rc = slab_stream_decoder_read(decoder, &spare, 1, &beyond, err);
    slab_stream_decoder_free(decoder);
    *view = (slab_decoded){output->data, size, 1};
    return rc == SLAB_OK && beyond ? SLAB_CODEC_TOO_LONG : rc;
}

static uint64_t extra(const slab_codec *codec)
{
    (void)codec;
    return SLAB_BZ2_MEMORY;
}

const slab_codec_ops slab_codec_bz2 = {
    .name = "bz2",
    .zarr_name = "bz2",
    .hdf5_filter = 307,
    .decode = decode,
    .extra = extra,
    .streams = true,
};
