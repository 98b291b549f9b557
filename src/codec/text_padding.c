/* HDF5's fixed-length strings that are padded with spaces, or have junk after a NUL. */
#include "codec/codec.h"

static bool valid(const slab_codec *codec)
{
    return codec->item_size > 0;
}

static slab_status decode(const slab_codec *codec, const slab_codec_output *output,
                          slab_decoded *view, slab_error *err)
{
    size_t item = codec->item_size;
    if (view->size % item) return slab_codec_corrupt(err, "the data ends within an element");
    if (view->size > output->capacity) return SLAB_CODEC_TOO_LONG;
    for (size_t at = 0; at < view->size; at += item) {
        const char *text = (const char *)view->data + at;
        size_t size = codec->params[0] == ' ' ? item : strnlen(text, item);
        while (codec->params[0] == ' ' && size && text[size - 1] == ' ') size--;
        memcpy(output->data + at, text, size);
        memset(output->data + at + size, 0, item - size);
    }
    view->data = output->data;
    return SLAB_OK;
}

const slab_codec_ops slab_codec_text_padding = {
    .name = "text padding",
    .params = {"padding"},
    .decode = decode,
    .valid = valid,
    .bound = slab_codec_same_size,
};
