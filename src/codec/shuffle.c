/* The byte shuffle of HDF5 and numcodecs. Decoding only marks the view as shuffled, so that the
 * bytes are moved once, on their way to the result. */
#include "base/checked.h"
#include "codec/codec.h"

static slab_status decode(const slab_codec *codec, const slab_codec_output *output,
                          slab_decoded *view, slab_error *err)
{
    (void)output;
    (void)err;
    view->shuffle = SLAB_MAX(codec->item_size, 1);
    return SLAB_OK;
}

const slab_codec_ops slab_codec_shuffle = {
    .name = "shuffle",
    .zarr_name = "shuffle",
    .hdf5_filter = 2,
    .decode = decode,
    .bound = slab_codec_same_size,
    .role = SLAB_CODEC_ROLE_SHUFFLE,
    .leaves_shuffled = true,
};
