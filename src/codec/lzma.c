/* The .xz and .lzma containers, as numcodecs and GDAL write them. */
#include "codec/codec.h"

#include <lzma.h>

/* What the strongest preset takes. Only as much of it is touched as the chunk is large. */
#define MOST_MEMORY ((uint64_t)80 << 20)

static slab_status decode(const slab_codec *codec, const slab_codec_output *output,
                          slab_decoded *view, slab_error *err)
{
    (void)codec;
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = lzma_auto_decoder(&stream, MOST_MEMORY, LZMA_CONCATENATED);
    stream.next_in = view->data;
    stream.avail_in = view->size;
    stream.next_out = output->data;
    stream.avail_out = output->capacity;
    while (result == LZMA_OK) result = lzma_code(&stream, LZMA_FINISH);
    bool overfull = !stream.avail_out && stream.avail_in;
    *view = (slab_decoded){output->data, output->capacity - stream.avail_out, 1};
    lzma_end(&stream);
    if (result == LZMA_STREAM_END) return SLAB_OK;
    if (result == LZMA_MEM_ERROR) return slab_fail_memory(err);
    if (result == LZMA_BUF_ERROR && overfull) return SLAB_CODEC_TOO_LONG;
    return slab_codec_corrupt(err, "corrupt or truncated data, or a dictionary over 64 MiB");
}

static bool valid(const slab_codec *codec)
{
    enum { RAW = 3 }; /* which would need its filters from the settings */
    return codec->params[0] < RAW;
}

const slab_codec_ops slab_codec_lzma = {
    .name = "lzma",
    .zarr_name = "lzma",
    .params = {"format"},
    .decode = decode,
    .valid = valid,
    .temp = slab_codec_same_size, /* unused; it charges the budget for the dictionary */
};
