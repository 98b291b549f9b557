#include "codec/codec.h"

#include "base/checked.h"

static slab_status refuse(const slab_codec *codec, const slab_codec_output *output,
                          slab_decoded *view, slab_error *err)
{
    (void)output;
    (void)view;
    return slab_fail(err, SLAB_ERR_UNSUPPORTED, "number %u is not supported", codec->params[0]);
}

static const slab_codec_ops unknown_filter = {
    .name = "HDF5 filter", .params = {"number"}, .decode = refuse};

static const slab_codec_ops *const codecs[] = {
    [SLAB_CODEC_BLOSC] = &slab_codec_blosc,
    [SLAB_CODEC_ZSTD] = &slab_codec_zstd,
    [SLAB_CODEC_GZIP] = &slab_codec_gzip,
    [SLAB_CODEC_ZLIB] = &slab_codec_zlib,
    [SLAB_CODEC_LZ4] = &slab_codec_lz4,
    [SLAB_CODEC_BZ2] = &slab_codec_bz2,
    [SLAB_CODEC_SZIP] = &slab_codec_szip,
    [SLAB_CODEC_SHUFFLE] = &slab_codec_shuffle,
    [SLAB_CODEC_CRC32C] = &slab_codec_crc32c,
    [SLAB_CODEC_CRC32] = &slab_codec_crc32,
    [SLAB_CODEC_ADLER32] = &slab_codec_adler32,
    [SLAB_CODEC_FLETCHER32] = &slab_codec_fletcher32,
    [SLAB_CODEC_DELTA] = &slab_codec_delta,
    [SLAB_CODEC_SCALE_OFFSET] = &slab_codec_scale_offset,
    [SLAB_CODEC_CAST] = &slab_codec_cast,
    [SLAB_CODEC_SHARD] = &slab_codec_shard,
    [SLAB_CODEC_HDF5_LZ4] = &slab_codec_hdf5_lz4,
    [SLAB_CODEC_LZF] = &slab_codec_lzf,
    [SLAB_CODEC_UNKNOWN] = &unknown_filter,
    [SLAB_CODEC_TEXT_PADDING] = &slab_codec_text_padding,
    [SLAB_CODEC_GRIB] = &slab_codec_grib,
    [SLAB_CODEC_GRIB_GRID] = &slab_codec_grib_grid,
    [SLAB_CODEC_LZMA] = &slab_codec_lzma,
    [SLAB_CODEC_BITSHUFFLE] = &slab_codec_bitshuffle,
    [SLAB_CODEC_PRECISION] = &slab_codec_precision,
    [SLAB_CODEC_NBIT] = &slab_codec_nbit,
    [SLAB_CODEC_HDF5_SCALE_OFFSET] = &slab_codec_hdf5_scale_offset,
    [SLAB_CODEC_JPEG_LS] = &slab_codec_jpeg_ls,
    [SLAB_CODEC_ZFP] = &slab_codec_zfp,
    [SLAB_CODEC_CAST_VALUE] = &slab_codec_cast_value,
    [SLAB_CODEC_INTEGER_SCALE] = &slab_codec_integer_scale,
    [SLAB_CODEC_BLOSC2] = &slab_codec_blosc2,
};

const slab_codec_ops *slab_codec_ops_of(const slab_codec *codec)
{
    return (size_t)codec->id < SLAB_COUNT(codecs) ? codecs[codec->id] : NULL;
}

slab_codec slab_codec_from_zarr(const char *name)
{
    for (size_t id = 1; id < SLAB_COUNT(codecs); id++) {
        const slab_codec_ops *ops = codecs[id];
        if (ops && ops->zarr_name && strcmp(ops->zarr_name, name) == 0)
            return (slab_codec){.id = (slab_codec_id)id, .at_start = ops->at_start};
    }
    return (slab_codec){0};
}

slab_codec slab_codec_from_hdf5(unsigned filter)
{
    for (size_t id = 1; filter && id < SLAB_COUNT(codecs); id++) {
        if (codecs[id] && codecs[id]->hdf5_filter == filter)
            return (slab_codec){.id = (slab_codec_id)id};
    }
    return (slab_codec){0};
}

uint64_t slab_codec_bound(const slab_codec *codec, uint64_t size)
{
    const slab_codec_ops *ops = codecs[codec->id];
    /* Deflate's fixed codes spend nine bits on a byte; the constant is for headers. */
    return ops->bound ? ops->bound(codec, size) : slab_codec_size_sum(size, size / 7 + 4096);
}

uint64_t slab_codec_temp(const slab_codec *codec, uint64_t size)
{
    const slab_codec_ops *ops = codecs[codec->id];
    return ops->temp ? ops->temp(codec, size) : 0;
}

uint64_t slab_codec_same_size(const slab_codec *codec, uint64_t size)
{
    (void)codec;
    return size;
}
