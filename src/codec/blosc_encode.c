#include "codec/blosc_encode.h"

#include "base/checked.h"
#include "base/mem.h"
#include "codec/blosc_trailer.h"

#include <lz4.h>
#include <zstd.h>

enum { SHUFFLED = 0x01, COPIED = 0x02, UNSPLIT = 0x10, FORMAT_LZ4 = 1 << 5, FORMAT_ZSTD = 4 << 5 };
enum { MAX_ITEM = 8, MAX_STREAMS = 16, MIN_STREAM = 128, LENGTH = 4 };

#define LARGEST_BLOCK SLAB_MIB
/* What a zstd frame may add to bytes that do not compress; past that they are stored bare. */
#define FRAME_OVERHEAD 40

/* Levels mean what they do to c-blosc: here the size of a stream, and below the effort. */
static size_t stream_size(slab_compressor compressor)
{
    static const size_t kib[] = {64, 16, 32, 64, 128, 128, 256, 256, 256, 256};
    size_t size = kib[compressor.level] * SLAB_KIB;
    if (compressor.id == SLAB_COMPRESS_BLOSC_LZ4) return size;
    return compressor.level == 9 ? LARGEST_BLOCK : 2 * size;
}

static int zstd_level(slab_compressor compressor)
{
    return compressor.level < 9 ? 2 * compressor.level - 1 : ZSTD_maxCLevel();
}

/* Whether each byte of an item has a stream of its own, as c-blosc would decide. */
static bool is_split(const slab_blosc_shape *shape)
{
    return shape->compressor.id == SLAB_COMPRESS_BLOSC_LZ4 && shape->item_size <= MAX_STREAMS &&
           shape->block_size / shape->item_size >= MIN_STREAM;
}

static slab_blosc_shape shape_of(slab_compressor compressor, uint32_t item_size, size_t size)
{
    if (item_size == 0 || item_size > UINT8_MAX || item_size > size) item_size = 1;
    size_t block = stream_size(compressor);
    if (compressor.id == SLAB_COMPRESS_BLOSC_LZ4)
        block = SLAB_MAX(block * (item_size <= MAX_STREAMS ? item_size : 1), 64 * SLAB_KIB);
    block = SLAB_MAX(SLAB_MIN(SLAB_MIN(block, LARGEST_BLOCK), size), 1);
    return (slab_blosc_shape){compressor, item_size, (uint32_t)size,
                              (uint32_t)(block - block % item_size)};
}

uint64_t slab_blosc_bound(slab_compressor compressor, uint64_t size)
{
    /* An offset, a length, a frame and a trailer; or several lengths, for as many streams. */
    const uint64_t overhead = 64;
    _Static_assert(2 * LENGTH + FRAME_OVERHEAD + SLAB_BLOSC_TRAILER_LIMIT < 64, "overhead");
    return SLAB_BLOSC_HEADER + size + (size / stream_size(compressor) + 2) * overhead;
}

uint64_t slab_blosc_memory(slab_compressor compressor, uint64_t size)
{
    uint64_t block = SLAB_MIN(size, LARGEST_BLOCK), buffers = 2 * block + 4 * SLAB_KIB;
    if (compressor.id == SLAB_COMPRESS_BLOSC_LZ4) return buffers;
    return buffers + slab_zstd_encoder_memory(zstd_level(compressor), block);
}

bool slab_blosc_holds(slab_compressor compressor, uint64_t size)
{
    return slab_blosc_bound(compressor, size) <= INT32_MAX;
}

bool slab_blosc_by_blocks(slab_compressor compressor, uint32_t item_size, uint64_t size)
{
    return slab_compressor_is_blosc(compressor) && compressor.level > 0 && item_size <= MAX_ITEM &&
           (item_size & (item_size - 1)) == 0 && size <= 2000 * SLAB_MIB;
}

static uint8_t flags_of(const slab_blosc_shape *shape)
{
    return SHUFFLED | (shape->size ? 0 : COPIED) | (is_split(shape) ? 0 : UNSPLIT) |
           (shape->compressor.id == SLAB_COMPRESS_BLOSC_LZ4 ? FORMAT_LZ4 : FORMAT_ZSTD);
}

void slab_blosc_header(const slab_blosc_shape *shape, uint8_t header[SLAB_BLOSC_SIZE_AT])
{
    header[0] = 2; /* the versions of Blosc's format and of the compressor's */
    header[1] = 1;
    header[2] = flags_of(shape);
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
    size_t count = bytes / item_size, whole = count * item_size;
    switch (item_size) {
    case 1: return in;
    case 2: shuffle_items(out, in, count, 2); break;
    case 4: shuffle_items(out, in, count, 4); break;
    case 8: shuffle_items(out, in, count, 8); break;
    default:
        for (size_t k = 0; k < item_size; k++) {
            for (size_t i = 0; i < count; i++) out[k * count + i] = in[i * item_size + k];
        }
    }
    memcpy(out + whole, in + whole, bytes - whole);
    return out;
}

/* `*encoded` is 0 if the stream is to be stored bare. A zstd frame is kept even where it is longer,
 * since every reader checks its checksum. */
static slab_status compress(slab_compressor compressor, slab_zstd_encoder *zstd,
                            const uint8_t *data, size_t size, uint8_t *out, size_t *encoded,
                            slab_error *err)
{
    *encoded = 0;
    if (compressor.level == 0) return SLAB_OK;
    if (compressor.id == SLAB_COMPRESS_BLOSC_ZSTD)
        return slab_zstd_encode(zstd, zstd_level(compressor), data, size, out,
                                size + FRAME_OVERHEAD, encoded, err);
    /* Under 64 KiB, LZ4_compress_fast hashes 4 bytes where a stream hashes 5, and the many short
     * matches it then finds in noisy bytes cost much time for little gain. */
    LZ4_stream_t stream;
    *encoded = (size_t)LZ4_compress_fast_continue(LZ4_initStream(&stream, sizeof stream),
                                                  (const char *)data, (char *)out, (int)size,
                                                  (int)size, 10 - compressor.level);
    return SLAB_OK;
}

slab_status slab_blosc_encode_block(const slab_blosc_shape *shape, slab_zstd_encoder *zstd,
                                    uint32_t index, const uint8_t *data, uint8_t *spare,
                                    uint8_t *out, size_t *encoded, slab_error *err)
{
    size_t size = SLAB_MIN(shape->block_size, shape->size - (size_t)index * shape->block_size);
    size_t stream = is_split(shape) && size == shape->block_size ? size / shape->item_size : size;
    size_t used = 0;
    data = shuffle(spare, data, size, shape->item_size);
    for (size_t at = 0; at < size; at += stream) {
        uint8_t *body = out + used + LENGTH;
        size_t length;
        SLAB_TRY(compress(shape->compressor, zstd, data + at, stream, body, &length, err));
        /* Decoders take a stream of the full length to be bare. */
        if (length == 0 || length == stream) memcpy(body, data + at, length = stream);
        memcpy(body - LENGTH, &length, LENGTH);
        used += LENGTH + length;
    }
    slab_blocks blocks = {.size = shape->size,
                          .block_size = shape->block_size,
                          .flags = flags_of(shape),
                          .item_size = (uint8_t)shape->item_size};
    *encoded = slab_blosc_trailer_add(&blocks, index, out, used);
    return SLAB_OK;
}

slab_status slab_blosc_encode(slab_compressor compressor, slab_zstd_encoder *zstd,
                              const uint8_t *data, size_t size, uint32_t item_size, uint8_t *out,
                              size_t *encoded, slab_error *err)
{
    if (!slab_blosc_holds(compressor, size))
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "Blosc cannot hold a chunk of %zu bytes; use smaller chunks or zstd",
                         size);
    slab_blosc_shape shape = shape_of(compressor, item_size, size);
    uint32_t count = (uint32_t)slab_ceil_div(shape.size, SLAB_MAX(shape.block_size, 1));
    uint8_t *spare = slab_malloc(shape.block_size);
    if (!spare) return slab_fail_memory(err);
    slab_status rc = SLAB_OK;
    size_t used = SLAB_BLOSC_HEADER + (size_t)count * LENGTH;
    for (uint32_t i = 0; rc == SLAB_OK && i < count; i++) {
        size_t length = 0;
        memcpy(out + SLAB_BLOSC_HEADER + (size_t)i * LENGTH, &used, LENGTH);
        rc = slab_blosc_encode_block(&shape, zstd, i, data + (size_t)i * shape.block_size, spare,
                                     out + used, &length, err);
        used += length;
    }
    slab_free(spare);
    slab_blosc_header(&shape, out);
    memcpy(out + SLAB_BLOSC_SIZE_AT, &used, LENGTH);
    *encoded = used;
    return rc;
}
