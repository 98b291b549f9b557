/* The HDF5 plug-in H5Z-ZFP. Its `params` are zfp's header, less the word that names the format. */
#include "base/mem.h"
#include "codec/codec.h"

#include <string.h>
#include <zfp.h>

static slab_status decompress(zfp_stream *zfp, zfp_field *field, const slab_codec_output *output,
                              slab_decoded *view, slab_error *err)
{
    size_t size = zfp_field_size(field, NULL) * zfp_type_size(zfp_field_type(field));
    if (size > output->capacity) return SLAB_CODEC_TOO_LONG;
    /* It would read past a block that is too short for its own header. */
    unsigned most_bits;
    int least_exponent;
    zfp_stream_params(zfp, NULL, &most_bits, NULL, &least_exponent);
    zfp_type type = zfp_field_type(field);
    unsigned header = type == zfp_type_float ? 9 : type == zfp_type_double ? 12 : 1;
    if (most_bits < (least_exponent < ZFP_MIN_EXP ? 19 : header))
        return slab_codec_corrupt(err, "corrupt settings");
    /* zfp does not look for the end of its input, and writes whole elements. */
    size_t most = zfp_stream_maximum_size(zfp, field) + 64;
    if (view->size > most || most / 1024 > size || (uintptr_t)output->temp % 8)
        return slab_codec_corrupt(err, "corrupt data");
    uint8_t *padded = slab_calloc(1, most);
    bitstream *bits = padded ? stream_open(padded, most) : NULL;
    bool whole = false;
    if (bits) {
        if (view->size) memcpy(padded, view->data, view->size);
        zfp_stream_set_bit_stream(zfp, bits);
        zfp_field_set_pointer(field, output->temp);
        size_t used = zfp_decompress(zfp, field);
        whole = used && used < view->size + sizeof(uint64_t);
        stream_close(bits);
    }
    slab_free(padded);
    if (!bits) return slab_fail_memory(err);
    if (!whole) return slab_codec_corrupt(err, "corrupt or truncated data");
    *view = (slab_decoded){memcpy(output->data, output->temp, size), size, 1};
    return SLAB_OK;
}

static slab_status decode(const slab_codec *codec, const slab_codec_output *output,
                          slab_decoded *view, slab_error *err)
{
    uint64_t header[3] = {0};
    memcpy(header, codec->params, sizeof codec->params);
    bitstream *bits = stream_open(header, sizeof header);
    zfp_stream *zfp = zfp_stream_open(bits);
    zfp_field *field = zfp_field_alloc();
    slab_status rc = !bits || !zfp || !field ? slab_fail_memory(err)
                     : zfp_read_header(zfp, field, ZFP_HEADER_META | ZFP_HEADER_MODE)
                         ? decompress(zfp, field, output, view, err)
                         : slab_codec_corrupt(err, "corrupt settings");
    zfp_field_free(field);
    zfp_stream_close(zfp);
    stream_close(bits);
    return rc;
}

static void from_hdf5(slab_codec *codec, slab_cursor values)
{
    slab_cursor_take(&values, 4); /* the plug-in's version */
    const uint8_t *magic = slab_cursor_take(&values, 4);
    if (!magic || memcmp(magic, "zfp\5", 4) != 0) return;
    for (int i = 0; i < SLAB_CODEC_PARAMS; i++) codec->params[i] = slab_cursor_le(&values, 4);
}

static bool valid(const slab_codec *codec)
{
    return codec->params[0] || codec->params[1];
}

/* Blocks have four elements along each axis, however short that is. */
static uint64_t bound(const slab_codec *codec, uint64_t size)
{
    (void)codec;
    return slab_codec_size_sum(slab_codec_size_times(size, 4), 65536);
}

const slab_codec_ops slab_codec_zfp = {.name = "zfp",
                                       .hdf5_filter = 32013,
                                       .params = {"header_0", "header_1", "header_2", "header_3"},
                                       .from_hdf5 = from_hdf5,
                                       .decode = decode,
                                       .valid = valid,
                                       .bound = bound,
                                       .temp = slab_codec_same_size};
