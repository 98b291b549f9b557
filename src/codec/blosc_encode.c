#include "codec/blosc_encode.h"

#include "base/checked.h"

#include <lz4.h>
#include <zstd.h>

enum { SHUFFLED = 0x01, UNSPLIT = 0x10, FORMAT_LZ4 = 1 << 5, FORMAT_ZSTD = 4 << 5 };
enum { MAX_ITEM = 8, MIN_STREAM = 128, LENGTH = 4 };

bool slab_blosc_by_blocks(slab_compressor compressor, uint32_t item_size, uint64_t size)
{
    bool blosc =
        compressor.id == SLAB_COMPRESS_BLOSC_LZ4 || compressor.id == SLAB_COMPRESS_BLOSC_ZSTD;
    return blosc && compressor.level > 0 && item_size <= MAX_ITEM &&
           (item_size & (item_size - 1)) == 0 && size <= 2000 * SLAB_MIB;
}

/* Whether each byte of an item has a stream of its own, as c-blosc would decide. */
static bool is_split(const slab_blosc_shape *shape)
{
    return shape->compressor.id == SLAB_COMPRESS_BLOSC_LZ4 &&
           shape->block_size / shape->item_size >= MIN_STREAM;
}

void slab_blosc_header(const slab_blosc_shape *shape, uint8_t header[SLAB_BLOSC_SIZE_AT])
{
    header[0] = 2; /* the versions of Blosc's format and of the compressor's */
    header[1] = 1;
    header[2] = SHUFFLED | (is_split(shape) ? 0 : UNSPLIT) |
                (shape->compressor.id == SLAB_COMPRESS_BLOSC_LZ4 ? FORMAT_LZ4 : FORMAT_ZSTD);
    header[3] = (uint8_t)shape->item_size;
    memcpy(header + 4, &shape->size, 4);
    memcpy(header + 8, &shape->block_size, 4);
}

size_t slab_blosc_block_bound(size_t size)
{
    return ZSTD_COMPRESSBOUND(size) + LZ4_COMPRESSBOUND(size) - size + MAX_ITEM * LENGTH;
}

typedef uint8_t bytes16 __attribute__((vector_size(16), aligned(1), may_alias));

/* Sixteen items at a time: each round parts the even bytes from the odd ones, which SSE2 and NEON
 * both do in one to three instructions. */
static inline __attribute__((always_inline)) void shuffle_items(uint8_t *out, const uint8_t *in,
                                                                size_t count, size_t size)
{
    size_t i = 0;
    for (; i + 16 <= count; i += 16) {
        bytes16 now[MAX_ITEM], next[MAX_ITEM];
#pragma GCC unroll 8
        for (size_t k = 0; k < size; k++) now[k] = ((const bytes16 *)(in + i * size))[k];
#pragma GCC unroll 3
        for (size_t round = 1; round < size; round *= 2) {
#pragma GCC unroll 4
            for (size_t k = 0; k < size / 2; k++) {
                next[k] = __builtin_shufflevector(now[2 * k], now[2 * k + 1], 0, 2, 4, 6, 8, 10, 12,
                                                  14, 16, 18, 20, 22, 24, 26, 28, 30);
                next[size / 2 + k] =
                    __builtin_shufflevector(now[2 * k], now[2 * k + 1], 1, 3, 5, 7, 9, 11, 13, 15,
                                            17, 19, 21, 23, 25, 27, 29, 31);
            }
#pragma GCC unroll 8
            for (size_t k = 0; k < size; k++) now[k] = next[k];
        }
#pragma GCC unroll 8
        for (size_t k = 0; k < size; k++) *(bytes16 *)(out + k * count + i) = now[k];
    }
    for (; i < count; i++) {
        for (size_t k = 0; k < size; k++) out[k * count + i] = in[i * size + k];
    }
}

static const uint8_t *shuffle(uint8_t *out, const uint8_t *in, size_t bytes, size_t item_size)
{
    switch (item_size) {
    case 2: shuffle_items(out, in, bytes / 2, 2); return out;
    case 4: shuffle_items(out, in, bytes / 4, 4); return out;
    case 8: shuffle_items(out, in, bytes / 8, 8); return out;
    default: return in;
    }
}

/* Levels mean what they do to c-blosc. */
static slab_status compress(slab_compressor compressor, const uint8_t *data, size_t size,
                            uint8_t *out, size_t *encoded, slab_error *err)
{
    if (compressor.id == SLAB_COMPRESS_BLOSC_LZ4) {
        /* Under 64 KiB, LZ4_compress_fast hashes 4 bytes where a stream hashes 5, and the many
         * short matches it then finds in noisy bytes cost much time for little gain. */
        LZ4_stream_t stream;
        *encoded = (size_t)LZ4_compress_fast_continue(
            LZ4_initStream(&stream, sizeof stream), (const char *)data, (char *)out, (int)size,
            LZ4_COMPRESSBOUND((int)size), 10 - compressor.level);
        return SLAB_OK;
    }
    int level = compressor.level < 9 ? 2 * compressor.level - 1 : ZSTD_maxCLevel();
    *encoded = ZSTD_compress(out, ZSTD_COMPRESSBOUND(size), data, size, level);
    return ZSTD_isError(*encoded) ? slab_fail_memory(err) : SLAB_OK;
}

slab_status slab_blosc_encode_block(const slab_blosc_shape *shape, const uint8_t *data, size_t size,
                                    uint8_t *spare, uint8_t *out, size_t *encoded, slab_error *err)
{
    data = shuffle(spare, data, size, shape->item_size);
    size_t stream = is_split(shape) && size == shape->block_size ? size / shape->item_size : size;
    *encoded = 0;
    for (size_t at = 0; at < size; at += stream) {
        uint8_t *body = out + *encoded + LENGTH;
        size_t length;
        SLAB_TRY(compress(shape->compressor, data + at, stream, body, &length, err));
        if (length == 0 || length >= stream) memcpy(body, data + at, length = stream);
        memcpy(body - LENGTH, &length, LENGTH);
        *encoded += LENGTH + length;
    }
    return SLAB_OK;
}
