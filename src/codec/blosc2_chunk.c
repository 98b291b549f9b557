#include "codec/blosc2_chunk.h"

#include "base/checked.h"
#include "codec/bit_planes.h"
#include "codec/blosc_decode.h"

#include <math.h>
#include <string.h>

enum { FLAGS = 2, FILTERS = 16, FILTER_SETTINGS = 24, MORE_FLAGS = 31, HEADER = 32 }; /* bytes */
enum { LONG_HEADER = 5, COPIED = 2, UNSPLIT = 16 };                                   /* in FLAGS */
enum { NO_RUN, ZEROS, NANS, ONE_VALUE }; /* in MORE_FLAGS >> 4 */
enum { NO_FILTER, SHUFFLE, BIT_SHUFFLE, DELTA, TRUNCATION };

#define FILTER_COUNT 6
#define NEWEST_VERSION 5
#define LAST_BUILT_IN_CODEC 4

static int run_of(const slab_blosc2_chunk *chunk)
{
    return chunk->bytes[MORE_FLAGS] >> 4;
}

static slab_status check_features(const uint8_t *head, slab_error *err)
{
    if (head[0] > NEWEST_VERSION || head[MORE_FLAGS] & 0x0F || head[MORE_FLAGS - 1] ||
        head[MORE_FLAGS] >> 4 > ONE_VALUE)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                         "dictionaries, and versions after %d, are not supported", NEWEST_VERSION);
    if (head[FLAGS] & COPIED || head[MORE_FLAGS]) return SLAB_OK;
    if (head[FLAGS] >> 5 > LAST_BUILT_IN_CODEC)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "the plug-in codec %d is not supported",
                         head[FILTERS + FILTER_COUNT]);
    bool filtered = false;
    for (int i = 0; i < FILTER_COUNT; i++) {
        int filter = head[FILTERS + i];
        if (filter > TRUNCATION || (filter == SHUFFLE && head[FILTER_SETTINGS + i]) ||
            (filter == DELTA && filtered))
            return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                             "filter %d is not supported as it is used here", filter);
        filtered |= filter != NO_FILTER;
    }
    return SLAB_OK;
}

/* Of the blocks' starts, which follow the header. */
static size_t table_size(const slab_blosc2_chunk *chunk)
{
    return 4 * ((chunk->size + chunk->block_size - 1) / chunk->block_size);
}
slab_status slab_blosc2_chunk_parse(slab_cursor in, slab_blosc2_chunk *out, slab_error *err)
{
    size_t left = slab_cursor_left(&in);
    const uint8_t *head = slab_cursor_take(&in, HEADER);
    if (!head || (head[FLAGS] & LONG_HEADER) != LONG_HEADER)
        return slab_codec_corrupt(err, "a corrupt header");
    *out = (slab_blosc2_chunk){head, slab_load_le(head + 12, 4), slab_load_le(head + 4, 4),
                               slab_load_le(head + 8, 4), head[3]};
    SLAB_TRY(check_features(head, err));
    if (!out->item_size || !out->block_size || out->stored > left || out->stored < HEADER)
        return slab_codec_corrupt(err, "a corrupt header, or truncated data");
    out->block_size = SLAB_MIN(out->block_size, SLAB_MAX(out->size, 1));
    int run = run_of(out);
    size_t least = head[FLAGS] & COPIED ? out->size : table_size(out);
    if (run) least = run == ONE_VALUE ? out->item_size : 0;
    bool floats = out->item_size == sizeof(float) || out->item_size == sizeof(double);
    return least > out->stored - HEADER || (run == NANS && !floats) ||
                   (run == ONE_VALUE && least != out->stored - HEADER)
               ? slab_codec_corrupt(err, "a corrupt header")
               : SLAB_OK;
}

static void repeat(const slab_blosc2_chunk *chunk, size_t at, size_t size, uint8_t *out)
{
    static const float narrow = NAN;
    static const double wide = NAN;
    const uint8_t *nan =
        chunk->item_size == sizeof narrow ? (const void *)&narrow : (const void *)&wide;
    const uint8_t *value = run_of(chunk) == NANS ? nan : chunk->bytes + HEADER;
    if (run_of(chunk) == ZEROS) memset(out, 0, size);
    for (size_t i = 0; run_of(chunk) != ZEROS && i < size; i++)
        out[i] = value[(at + i) % chunk->item_size];
}

static slab_status expand(const slab_blosc2_chunk *chunk, size_t at, size_t size, uint8_t *out,
                          slab_workbuf *workbuf)
{
    slab_cursor in = slab_cursor_over(chunk->bytes, chunk->stored);
    size_t start = slab_load_le(chunk->bytes + HEADER + 4 * (at / chunk->block_size), 4);
    if (start < HEADER + table_size(chunk)) return SLAB_ERR_FORMAT;
    slab_cursor_take(&in, start);
    bool split = !(chunk->bytes[FLAGS] & UNSPLIT) && size == chunk->block_size;
    size_t each = split ? size / chunk->item_size : size;
    if (split && size % chunk->item_size) return SLAB_ERR_FORMAT;
    for (uint8_t *stream = out; stream < out + size; stream += each) {
        int32_t length = (int32_t)slab_cursor_le(&in, 4);
        if (length > 0) {
            slab_decoded stored = {slab_cursor_take(&in, (size_t)length), (size_t)length, 1};
            if (in.failed) break;
            SLAB_TRY(slab_blosc_expand_stream(chunk->bytes[FLAGS] >> 5, stored, stream, each,
                                              workbuf, NULL));
        } else if (length == 0 || (length >= -UINT8_MAX && slab_cursor_le(&in, 1) == 1)) {
            memset(stream, -length, each);
        } else {
            return SLAB_ERR_FORMAT;
        }
    }
    return in.failed ? SLAB_ERR_FORMAT : SLAB_OK;
}

/* Bytes after the last whole item, or for bits the last eight, stay as they are. */
static void unshuffle(uint8_t *block, uint8_t *spare, size_t size, size_t item_size, bool bits)
{
    size_t count = size / item_size / (bits ? 8 : 1) * (bits ? 8 : 1);
    if (!count) return;
    if (bits) {
        slab_bits_unshuffle(block, spare, count, item_size);
    } else {
        slab_decoded planes = {memcpy(spare, block, count * item_size), count * item_size,
                               item_size};
        slab_decoded_copy(planes, 0, planes.size, block, false);
    }
}

/* Words of the first block are XORed with the word before, and all others with the first block. */
static void undo_delta(uint8_t *block, const uint8_t *first, size_t size, size_t item_size)
{
    size_t word = item_size % 8 == 0 ? 8 : item_size == 2 || item_size == 4 ? item_size : 1;
    for (size_t i = first ? 0 : word; i < size / word * word; i++)
        block[i] ^= first ? first[i] : block[i - word];
}

slab_status slab_blosc2_block(const slab_blosc2_chunk *chunk, size_t at, const uint8_t *first,
                              uint8_t *out, uint8_t *spare, slab_workbuf *workbuf, slab_error *err)
{
    size_t size = SLAB_MIN(chunk->block_size, chunk->size - at);
    if (run_of(chunk)) {
        repeat(chunk, at, size, out);
        return SLAB_OK;
    }
    if (chunk->bytes[FLAGS] & COPIED) {
        memcpy(out, chunk->bytes + HEADER + at, size);
        return SLAB_OK;
    }
    slab_status rc = expand(chunk, at, size, out, workbuf);
    if (rc == SLAB_ERR_MEMORY) return slab_fail_memory(err);
    if (rc != SLAB_OK)
        return slab_codec_corrupt(err, "corrupt data in block %zu", at / chunk->block_size);
    for (int i = FILTER_COUNT; i-- > 0;) {
        int filter = chunk->bytes[FILTERS + i];
        if (filter == SHUFFLE || filter == BIT_SHUFFLE)
            unshuffle(out, spare, size, chunk->item_size, filter == BIT_SHUFFLE);
        if (filter == DELTA) undo_delta(out, at ? first : NULL, size, chunk->item_size);
    }
    return SLAB_OK;
}
