/* zstd, gzip, zlib and bz2 over a whole buffer.
 *
 * Bytes after the end are treated as numcodecs and HDF5 treat them: zstd refuses any, gzip takes
 * only zeros, and zlib and bz2, whose checksums have passed by then, ignore them. */
#include "base/mem.h"
#include "codec/steps.h"
#include "codec/stream_decoder.h"
#include "codec/zstd_api.h"

#include <libdeflate.h>

/* What a space keeps between chunks: about 110 kB. */
typedef struct decoders {
    ZSTD_DCtx *zstd;
    struct libdeflate_decompressor *deflate;
} decoders;

static void *zstd_alloc(void *opaque, size_t size)
{
    (void)opaque;
    return slab_malloc(size);
}

static void zstd_free(void *opaque, void *memory)
{
    (void)opaque;
    slab_free(memory);
}

const ZSTD_customMem slab_zstd_allocator = {zstd_alloc, zstd_free, NULL};

static void decoders_free(void *state)
{
    decoders *held = state;
    ZSTD_freeDCtx(held->zstd);
    libdeflate_free_decompressor(held->deflate);
    slab_free(held);
}

static decoders *decoders_of(slab_workbuf *space)
{
    if (!space->state && (space->state = slab_calloc(1, sizeof(decoders))))
        space->free_state = decoders_free;
    return space->state;
}

static ZSTD_DCtx *zstd_of(slab_workbuf *space)
{
    decoders *held = decoders_of(space);
    if (held && !held->zstd) held->zstd = ZSTD_createDCtx_advanced(slab_zstd_allocator);
    return held ? held->zstd : NULL;
}

static struct libdeflate_decompressor *deflate_of(slab_workbuf *space)
{
    decoders *held = decoders_of(space);
    if (held && !held->deflate) held->deflate = libdeflate_alloc_decompressor();
    return held ? held->deflate : NULL;
}

/* Stopping early must skip no check: the input is one complete frame that declares the right size
 * and has no checksum. */
static bool zstd_may_stop(const slab_codec_output *room, const slab_decoded *in)
{
    ZSTD_frameHeader header;
    return room->wanted < room->capacity && ZSTD_getFrameHeader(&header, in->data, in->size) == 0 &&
           header.frameType == ZSTD_frame && !header.checksumFlag &&
           header.frameContentSize == room->capacity &&
           ZSTD_findFrameCompressedSize(in->data, in->size) == in->size;
}

/* Decodes block by block straight into the room; returns a size or an error, as zstd does. */
static size_t zstd_prefix(ZSTD_DCtx *zstd, const slab_codec_output *room, const slab_decoded *view)
{
    slab_cursor in = slab_cursor_over(view->data, view->size);
    size_t done = 0, result = ZSTD_decompressBegin(zstd);
    while (!ZSTD_isError(result) && done < room->wanted) {
        size_t size = ZSTD_nextSrcSizeToDecompress(zstd);
        const uint8_t *piece = slab_cursor_take(&in, size);
        if (size == 0 || !piece) return done;
        result =
            ZSTD_decompressContinue(zstd, room->data + done, room->capacity - done, piece, size);
        done += result;
    }
    if (ZSTD_isError(result)) return result;
    *room->cut_short = true;
    return done;
}

slab_status slab_decode_zstd(const slab_codec *codec, const slab_codec_output *room,
                             slab_decoded *view, slab_error *err)
{
    (void)codec;
    ZSTD_DCtx *zstd = zstd_of(room->space);
    if (!zstd) return slab_fail_memory(err);
    if (view->size == 0) return slab_corrupt(err, "truncated data");
    size_t size = zstd_may_stop(room, view) ? zstd_prefix(zstd, room, view)
                                            : ZSTD_decompressDCtx(zstd, room->data, room->capacity,
                                                                  view->data, view->size);
    if (ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall) return SLAB_NO_ROOM;
    if (ZSTD_isError(size))
        return slab_corrupt(err, "corrupt or truncated data (%s)", ZSTD_getErrorName(size));
    *view = (slab_decoded){room->data, size, 1};
    return SLAB_OK;
}

static slab_status deflate_status(enum libdeflate_result result, slab_error *err)
{
    if (result == LIBDEFLATE_SUCCESS) return SLAB_OK;
    if (result == LIBDEFLATE_INSUFFICIENT_SPACE) return SLAB_NO_ROOM;
    return slab_corrupt(err, "corrupt or truncated data");
}

slab_status slab_decode_zlib(const slab_codec *codec, const slab_codec_output *room,
                             slab_decoded *view, slab_error *err)
{
    (void)codec;
    struct libdeflate_decompressor *deflate = deflate_of(room->space);
    if (!deflate) return slab_fail_memory(err);
    size_t size = 0;
    SLAB_TRY(deflate_status(libdeflate_zlib_decompress(deflate, view->data, view->size, room->data,
                                                       room->capacity, &size),
                            err));
    *view = (slab_decoded){room->data, size, 1};
    return SLAB_OK;
}

slab_status slab_decode_gzip(const slab_codec *codec, const slab_codec_output *room,
                             slab_decoded *view, slab_error *err)
{
    (void)codec;
    struct libdeflate_decompressor *deflate = deflate_of(room->space);
    if (!deflate) return slab_fail_memory(err);
    size_t read = 0, size = 0;
    do {
        size_t used = 0, made = 0;
        SLAB_TRY(deflate_status(libdeflate_gzip_decompress_ex(deflate, view->data + read,
                                                              view->size - read, room->data + size,
                                                              room->capacity - size, &used, &made),
                                err));
        size += made;
        read += used;
        while (read < view->size && view->data[read] == 0) read++;
    } while (read < view->size);
    *view = (slab_decoded){room->data, size, 1};
    return SLAB_OK;
}

slab_status slab_decode_bz2(const slab_codec *codec, const slab_codec_output *room,
                            slab_decoded *view, slab_error *err)
{
    slab_alloc_limit allowance = {SLAB_BZ2_MEMORY, false};
    slab_stream_decoder *pump = NULL;
    slab_decoder_input feed = {.data = view->data, .size = view->size};
    size_t size = 0, beyond = 0;
    uint8_t spare;
    slab_status rc = slab_stream_decoder_new(codec->id, &feed, &allowance, &pump, err);
    if (rc == SLAB_OK) rc = slab_stream_decoder_read(pump, room->data, room->capacity, &size, err);
    if (rc == SLAB_OK) rc = slab_stream_decoder_read(pump, &spare, 1, &beyond, err);
    slab_stream_decoder_free(pump);
    *view = (slab_decoded){room->data, size, 1};
    return rc == SLAB_OK && beyond ? SLAB_NO_ROOM : rc;
}
