/* zstd over a whole buffer. Bytes after the last frame are refused, as numcodecs refuses them. */
#include "codec/codec.h"
#include "codec/decoder_state.h"

/* Stopping early must skip no check: the input is one complete frame that declares the right size
 * and has no checksum. */
static bool zstd_may_stop(const slab_codec_output *output, const slab_decoded *in)
{
    ZSTD_frameHeader header;
    return output->wanted < output->capacity &&
           ZSTD_getFrameHeader(&header, in->data, in->size) == 0 &&
           header.frameType == ZSTD_frame && !header.checksumFlag &&
           header.frameContentSize == output->capacity &&
           ZSTD_findFrameCompressedSize(in->data, in->size) == in->size;
}

/* Decodes block by block straight into the output; returns a size or an error, as zstd does. */
static size_t zstd_prefix(ZSTD_DCtx *zstd, const slab_codec_output *output,
                          const slab_decoded *view)
{
    slab_cursor in = slab_cursor_over(view->data, view->size);
    size_t done = 0, result = ZSTD_decompressBegin(zstd);
    while (!ZSTD_isError(result) && done < output->wanted) {
        size_t size = ZSTD_nextSrcSizeToDecompress(zstd);
        const uint8_t *piece = slab_cursor_take(&in, size);
        if (size == 0 || !piece) return done;
        result = ZSTD_decompressContinue(zstd, output->data + done, output->capacity - done, piece,
                                         size);
        done += result;
    }
    if (ZSTD_isError(result)) return result;
    *output->cut_short = true;
    return done;
}

static slab_status decode(const slab_codec *codec, const slab_codec_output *output,
                          slab_decoded *view, slab_error *err)
{
    (void)codec;
    ZSTD_DCtx *zstd = slab_decoder_state_zstd(output->workbuf);
    if (!zstd) return slab_fail_memory(err);
    if (view->size == 0) return slab_codec_corrupt(err, "truncated data");
    size_t size =
        zstd_may_stop(output, view)
            ? zstd_prefix(zstd, output, view)
            : ZSTD_decompressDCtx(zstd, output->data, output->capacity, view->data, view->size);
    if (ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall) return SLAB_CODEC_TOO_LONG;
    if (ZSTD_isError(size))
        return slab_codec_corrupt(err, "corrupt or truncated data (%s)", ZSTD_getErrorName(size));
    *view = (slab_decoded){output->data, size, 1};
    return SLAB_OK;
}

const slab_codec_ops slab_codec_zstd = {
    .name = "zstd",
    .zarr_name = "zstd",
    .hdf5_filter = 32015,
    .decode = decode,
    .streams = true,
};
