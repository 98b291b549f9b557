/* EUMETSAT's HDF5 plug-in FCIDECOMP, whose chunks are JPEG-LS images. */
#include "codec/codec.h"

#include <charls/charls.h>

static slab_status decode(const slab_codec *codec, const slab_codec_output *output,
                          slab_decoded *view, slab_error *err)
{
    (void)codec;
    charls_jpegls_decoder *decoder = charls_jpegls_decoder_create();
    if (!decoder) return slab_fail_memory(err);
    size_t size = 0;
    charls_jpegls_errc result =
        charls_jpegls_decoder_set_source_buffer(decoder, view->data, view->size);
    if (!result) result = charls_jpegls_decoder_read_header(decoder);
    if (!result) result = charls_jpegls_decoder_get_destination_size(decoder, 0, &size);
    if (!result && size <= output->capacity)
        result = charls_jpegls_decoder_decode_to_buffer(decoder, output->data, size, 0);
    charls_jpegls_decoder_destroy(decoder);
    if (result) return slab_codec_corrupt(err, "%s", charls_get_error_message(result));
    *view = (slab_decoded){output->data, size, 1};
    return size <= output->capacity ? SLAB_OK : SLAB_CODEC_TOO_LONG;
}

const slab_codec_ops slab_codec_jpeg_ls = {
    .name = "jpeg-ls", .hdf5_filter = 32018, .decode = decode};
