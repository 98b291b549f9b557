/* HDF5's szip filter. This calls libaec itself, because its szip wrapper reports success on
 * truncated input whenever scan lines are padded. */
#include "base/checked.h"
#include "codec/codec.h"

#include <libaec.h>

enum { PARAM_OPTIONS, PARAM_BLOCK_PIXELS, PARAM_PIXEL_BITS, PARAM_LINE_PIXELS };
enum { OPTION_MSB = 16, OPTION_PREDICT = 32 };

#define MAX_BLOCK_PIXELS 32
#define MAX_LINE_PIXELS 4096

static bool valid(const slab_codec *codec)
{
    uint32_t block = codec->params[PARAM_BLOCK_PIXELS], bits = codec->params[PARAM_PIXEL_BITS];
    uint32_t line = codec->params[PARAM_LINE_PIXELS];
    return block >= 2 && block <= MAX_BLOCK_PIXELS && block % 2 == 0 && line >= 1 &&
           line <= MAX_LINE_PIXELS && bits >= 1 && (bits <= 32 || bits == 64);
}

static bool fill(struct aec_stream *stream, uint8_t *out, size_t size)
{
    stream->next_out = out;
    stream->avail_out = size;
    return size == 0 || (aec_decode(stream, AEC_NO_FLUSH) == AEC_OK && stream->avail_out == 0);
}

static slab_status decode(const slab_codec *codec, const slab_codec_output *output,
                          slab_decoded *view, slab_error *err)
{
    slab_cursor in = slab_cursor_over(view->data, view->size);
    size_t size = slab_cursor_le(&in, 4);
    if (in.failed) return slab_codec_corrupt(err, "truncated data");
    if (size > output->capacity) return SLAB_CODEC_TOO_LONG;

    uint32_t options = codec->params[PARAM_OPTIONS], bits = codec->params[PARAM_PIXEL_BITS];
    uint32_t block = codec->params[PARAM_BLOCK_PIXELS], line = codec->params[PARAM_LINE_PIXELS];
    /* Pixels of 32 and 64 bits are shuffled and coded as bytes. */
    uint32_t shuffle = bits >= 32 ? bits / 8 : 1;
    struct aec_stream stream = {
        .next_in = in.at,
        .avail_in = slab_cursor_left(&in),
        .bits_per_sample = shuffle > 1 ? 8 : bits,
        .block_size = block,
        .rsi = (line + block - 1) / block,
        .flags = (options & OPTION_MSB ? AEC_DATA_MSB : 0) |
                 (options & OPTION_PREDICT ? AEC_DATA_PREPROCESS : 0),
    };
    size_t sample = stream.bits_per_sample > 16 ? 4 : stream.bits_per_sample > 8 ? 2 : 1;
    if (size % (sample * shuffle)) return slab_codec_corrupt(err, "the data ends within a pixel");
    if (aec_decode_init(&stream) != AEC_OK) return slab_fail_memory(err);

    /* Each scan line is padded to whole blocks. */
    uint8_t padding[MAX_BLOCK_PIXELS * 4];
    size_t padded = (stream.rsi * block - line) * sample, step = padded ? line * sample : size;
    bool ok = true;
    for (size_t done = 0; ok && done < size; done += step) {
        ok = (done == 0 || fill(&stream, padding, padded)) &&
             fill(&stream, output->data + done, SLAB_MIN(step, size - done));
    }
    aec_decode_end(&stream);
    if (!ok) return slab_codec_corrupt(err, "corrupt or truncated data");
    *view = (slab_decoded){output->data, size, shuffle};
    return SLAB_OK;
}

/* libaec keeps one scan line of 32-bit samples. */
static uint64_t extra(const slab_codec *codec)
{
    (void)codec;
    return 32 * SLAB_KIB;
}

const slab_codec_ops slab_codec_szip = {
    .name = "szip",
    .hdf5_filter = 4,
    .params = {"options", "pixels_per_block", "bits_per_pixel", "pixels_per_scanline"},
    .decode = decode,
    .valid = valid,
    .extra = extra,
    .leaves_shuffled = true,
};
