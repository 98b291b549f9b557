/* HDF5's fixed-length strings that are padded with spaces, or have junk after a NUL. */
#include "codec/codec.h"

/* In `params`: where the strings of a record are. With a COUNT of 0, an element is one string. */
enum { OFFSET = 1, SIZE, COUNT };
static bool valid(const slab_codec *codec)
{
    const uint32_t *params = codec->params;
    return codec->item_size > 0 && (params[SIZE] || !params[COUNT]) &&
           params[OFFSET] + (uint64_t)params[SIZE] * params[COUNT] <= codec->item_size;
}

static slab_status decode(const slab_codec *codec, const slab_codec_output *output,
                          slab_decoded *view, slab_error *err)
{
    size_t item = codec->item_size;
    if (view->size % item) return slab_codec_corrupt(err, "the data ends within an element");
    if (view->size > output->capacity) return SLAB_CODEC_TOO_LONG;
    size_t count = codec->params[COUNT], width = count ? codec->params[SIZE] : item;
    if (view->size) memcpy(output->data, view->data, view->size);
    for (size_t at = 0; at < view->size; at += item) {
        char *text = (char *)output->data + at + (count ? codec->params[OFFSET] : 0);
        for (size_t i = 0; i < (count ? count : 1); i++, text += width) {
            size_t size = codec->params[0] == ' ' ? width : strnlen(text, width);
            while (codec->params[0] == ' ' && size && text[size - 1] == ' ') size--;
            memset(text + size, 0, width - size);
        }
    }
    view->data = output->data;
    return SLAB_OK;
}

const slab_codec_ops slab_codec_text_padding = {
    .name = "text padding",
    .params = {"padding", "offset", "size", "count"},
    .decode = decode,
    .valid = valid,
    .bound = slab_codec_same_size,
};
