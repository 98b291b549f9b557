#include "codec/encode.h"

#include "base/checked.h"
#include "codec/zstd_api.h"

#include <blosc.h>
#include <libdeflate.h>
#include <stdlib.h>

/* Blosc's automatic block size is never more. */
#define BLOSC_BLOCK_LIMIT SLAB_MIB
/* libdeflate's compressor, up to level 9. */
#define GZIP_MEMORY SLAB_MIB

static const struct {
    const char *name;
    int lowest, usual, highest;
} compressors[] = {
    [SLAB_COMPRESS_NONE] = {"none", 0, 0, 0},
    [SLAB_COMPRESS_BLOSC_LZ4] = {"blosc-lz4", 0, 5, 9},
    [SLAB_COMPRESS_BLOSC_ZSTD] = {"blosc-zstd", 0, 3, 9},
    [SLAB_COMPRESS_ZSTD] = {"zstd", -7, 3, 22},
    [SLAB_COMPRESS_GZIP] = {"gzip", 0, 5, 9},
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
                     "unknown compressor \"%s\"; use blosc-zstd, blosc-lz4, zstd, gzip or none, "
                     "with an optional level as in \"zstd:9\"",
                     text);
}

uint64_t slab_encode_bound(slab_compressor compressor, uint64_t size)
{
    switch (compressor.id) {
    case SLAB_COMPRESS_NONE: return size;
    case SLAB_COMPRESS_ZSTD: return ZSTD_COMPRESSBOUND(size);
    case SLAB_COMPRESS_GZIP: return libdeflate_gzip_compress_bound(NULL, size);
    default: return size + BLOSC_MAX_OVERHEAD;
    }
}

static uint64_t zstd_memory(int level, uint64_t size)
{
    return ZSTD_estimateCCtxSize_usingCParams(ZSTD_getCParams(level, SLAB_MAX(size, 1), 0));
}

uint64_t slab_encode_extra(slab_compressor compressor, uint64_t size, uint32_t item_size)
{
    (void)item_size;
    uint64_t block = SLAB_MIN(size, BLOSC_BLOCK_LIMIT), blosc = 2 * block + 4 * SLAB_KIB;
    /* Blosc spreads its levels over zstd's. */
    int inner = compressor.level < 9 ? 2 * compressor.level - 1 : ZSTD_maxCLevel();
    switch (compressor.id) {
    case SLAB_COMPRESS_BLOSC_LZ4: return blosc;
    case SLAB_COMPRESS_BLOSC_ZSTD: return blosc + zstd_memory(inner, block);
    case SLAB_COMPRESS_ZSTD: return zstd_memory(compressor.level, size);
    case SLAB_COMPRESS_GZIP: return GZIP_MEMORY;
    default: return 0;
    }
}

/* These three return 0 when out of memory. */
static size_t encode_blosc(slab_compressor compressor, const uint8_t *data, size_t size,
                           uint32_t item_size, uint8_t *out, size_t room)
{
    const char *name = compressor.id == SLAB_COMPRESS_BLOSC_LZ4 ? "lz4" : "zstd";
    int result = blosc_compress_ctx(compressor.level, BLOSC_SHUFFLE, SLAB_MAX(item_size, 1), size,
                                    data, out, room, name, 0, 1);
    return result > 0 ? (size_t)result : 0;
}

static size_t encode_zstd(int level, const uint8_t *data, size_t size, uint8_t *out, size_t room)
{
    ZSTD_CCtx *zstd = ZSTD_createCCtx_advanced(slab_zstd_allocator);
    size_t result = zstd ? ZSTD_compressCCtx(zstd, out, room, data, size, level) : 0;
    ZSTD_freeCCtx(zstd);
    return ZSTD_isError(result) ? 0 : result;
}

static size_t encode_gzip(int level, const uint8_t *data, size_t size, uint8_t *out, size_t room)
{
    struct libdeflate_compressor *deflate = libdeflate_alloc_compressor(level);
    size_t result = deflate ? libdeflate_gzip_compress(deflate, data, size, out, room) : 0;
    libdeflate_free_compressor(deflate);
    return result;
}

slab_status slab_encode(slab_compressor compressor, const uint8_t *data, size_t size,
                        uint32_t item_size, uint8_t *out, size_t *encoded, slab_error *err)
{
    size_t room = slab_encode_bound(compressor, size);
    switch (compressor.id) {
    case SLAB_COMPRESS_NONE:
        if (size) memcpy(out, data, size);
        *encoded = size;
        return SLAB_OK;
    case SLAB_COMPRESS_ZSTD: *encoded = encode_zstd(compressor.level, data, size, out, room); break;
    case SLAB_COMPRESS_GZIP: *encoded = encode_gzip(compressor.level, data, size, out, room); break;
    default:
        if (size > BLOSC_MAX_BUFFERSIZE)
            return slab_fail(err, SLAB_ERR_ARGUMENT,
                             "Blosc cannot hold a chunk of %zu bytes; use smaller chunks or zstd",
                             size);
        *encoded = encode_blosc(compressor, data, size, item_size, out, room);
    }
    return *encoded ? SLAB_OK : slab_fail_memory(err);
}
