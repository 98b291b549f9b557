#include "codec/encode.h"

#include "base/checked.h"
#include "codec/blosc_encode.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <zstd.h>

/* libdeflate's compressor, up to level 9. */
#define DEFLATE_MEMORY SLAB_MIB

static const struct {
    const char *name;
    int lowest, usual, highest;
} compressors[] = {
    [SLAB_COMPRESS_NONE] = {"none", 0, 0, 0},
    [SLAB_COMPRESS_BLOSC_LZ4] = {"blosc-lz4", 0, 5, 9},
    [SLAB_COMPRESS_BLOSC_ZSTD] = {"blosc-zstd", 0, 3, 9},
    [SLAB_COMPRESS_ZSTD] = {"zstd", -7, 3, 22},
    [SLAB_COMPRESS_GZIP] = {"gzip", 0, 5, 9},
    [SLAB_COMPRESS_ZLIB] = {"zlib", 0, 5, 9},
};

slab_status slab_compressor_parse(const char *text, slab_compressor *out, slab_error *err)
{
    size_t length = strcspn(text, ":");
    for (size_t id = 0; id < SLAB_COUNT(compressors); id++) {
        const char *name = compressors[id].name;
        if (strlen(name) != length || memcmp(name, text, length) != 0) continue;
        long level = compressors[id].usual;
        if (text[length]) {
            const char *digits = text + length + 1;
            char *end;
            level = strtol(digits, &end, 10);
            if (end == digits || *end || level < compressors[id].lowest ||
                level > compressors[id].highest)
                return slab_fail(err, SLAB_ERR_ARGUMENT,
                                 "compressor \"%s\": the level must be from %d to %d", text,
                                 compressors[id].lowest, compressors[id].highest);
        }
        *out = (slab_compressor){(slab_compressor_id)id, (int)level};
        return SLAB_OK;
    }
    return slab_fail(err, SLAB_ERR_ARGUMENT,
                     "unknown compressor \"%s\"; use blosc-zstd, blosc-lz4, zstd, gzip, zlib or "
                     "none, with an optional level as in \"zstd:9\"",
                     text);
}

const char *slab_compressor_name(slab_compressor compressor)
{
    const char *name = compressors[compressor.id].name;
    return slab_compressor_is_blosc(compressor) ? name + strlen("blosc-") : name;
}

uint64_t slab_encode_bound(slab_compressor compressor, uint64_t size)
{
    switch (compressor.id) {
    case SLAB_COMPRESS_NONE: return size;
    case SLAB_COMPRESS_ZSTD: return ZSTD_COMPRESSBOUND(size);
    case SLAB_COMPRESS_GZIP:
    case SLAB_COMPRESS_ZLIB: return libdeflate_gzip_compress_bound(NULL, size);
    default: return slab_blosc_bound(compressor, size);
    }
}

uint64_t slab_encode_extra(slab_compressor compressor, uint64_t size, uint32_t item_size)
{
    (void)item_size;
    switch (compressor.id) {
    case SLAB_COMPRESS_NONE: return 0;
    case SLAB_COMPRESS_ZSTD: return slab_zstd_encoder_memory(compressor.level, size);
    case SLAB_COMPRESS_GZIP:
    case SLAB_COMPRESS_ZLIB: return DEFLATE_MEMORY;
    default: return slab_blosc_memory(compressor, size);
    }
}

static slab_status encode_deflate(slab_compressor compressor, const uint8_t *data, size_t size,
                                  uint8_t *out, size_t room, size_t *encoded, slab_error *err)
{
    struct libdeflate_compressor *deflate = libdeflate_alloc_compressor(compressor.level);
    if (!deflate) return slab_fail_memory(err);
    *encoded = compressor.id == SLAB_COMPRESS_GZIP
                   ? libdeflate_gzip_compress(deflate, data, size, out, room)
                   : libdeflate_zlib_compress(deflate, data, size, out, room);
    libdeflate_free_compressor(deflate);
    return SLAB_OK;
}

slab_status slab_encoder_run(slab_encoder *encoder, const uint8_t *data, size_t size,
                             uint32_t item_size, uint8_t *out, size_t *encoded, slab_error *err)
{
    slab_compressor compressor = encoder->compressor;
    size_t room = slab_encode_bound(compressor, size);
    switch (compressor.id) {
    case SLAB_COMPRESS_NONE:
        if (size) memcpy(out, data, size);
        *encoded = size;
        return SLAB_OK;
    case SLAB_COMPRESS_ZSTD:
        return slab_zstd_encode(&encoder->zstd, compressor.level, data, size, out, room, encoded,
                                err);
    case SLAB_COMPRESS_GZIP:
    case SLAB_COMPRESS_ZLIB: return encode_deflate(compressor, data, size, out, room, encoded, err);
    default:
        return slab_blosc_encode(compressor, &encoder->zstd, data, size, item_size, out, encoded,
                                 err);
    }
}

void slab_encoder_release(slab_encoder *encoder)
{
    slab_zstd_encoder_release(&encoder->zstd);
}

slab_status slab_encode(slab_compressor compressor, const uint8_t *data, size_t size,
                        uint32_t item_size, uint8_t *out, size_t *encoded, slab_error *err)
{
    slab_encoder encoder = {.compressor = compressor};
    slab_status rc = slab_encoder_run(&encoder, data, size, item_size, out, encoded, err);
    slab_encoder_release(&encoder);
    return rc;
}
