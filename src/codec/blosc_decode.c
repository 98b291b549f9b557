/* Blosc 1 frames: a header, a table of block offsets, and blocks. A block is one compressed stream,
 * or one for each byte of an item, each after its 32-bit length.
 *
 * They are read here rather than by c-blosc, which needs the whole frame in memory, so that a read
 * can fetch single blocks. tests/c/test_blocks.c compares the two. */
#include "codec/blosc_decode.h"

#include "base/checked.h"
#include "codec/bit_planes.h"
#include "codec/blosc_trailer.h"
#include "codec/lz.h"
#include "codec/lz4.h"

#include <inttypes.h>
#include <stdlib.h>

enum { SHUFFLED = 1, COPIED = 2, BIT_SHUFFLED = 4, RESERVED = 8, UNSPLIT = 16 };
enum { BLOSCLZ, LZ4, SNAPPY, ZLIB, ZSTD }; /* in the flags' top three bits */

#define FORMAT_VERSION 2
#define MAX_STREAMS 16
#define MIN_SPLIT_STREAM 128

static slab_status named(slab_status rc, slab_error *err)
{
    if (rc != SLAB_OK) slab_error_prefix(err, "blosc");
    return rc;
}

static slab_status parse(const uint8_t *head, size_t got, uint64_t stored, slab_blocks *out,
                         slab_error *err)
{
    if (got < SLAB_BLOCKS_HEADER) return slab_codec_corrupt(err, "truncated header");
    slab_blocks blocks = {
        .flags = head[2],
        .item_size = head[3],
        .size = (uint32_t)slab_load_le(head + 4, 4),
        .block_size = (uint32_t)slab_load_le(head + 8, 4),
        .encoded = (uint32_t)slab_load_le(head + 12, 4),
        .table_end = SLAB_BLOCKS_HEADER,
    };
    if (head[0] != FORMAT_VERSION)
        return slab_codec_corrupt(err, "corrupt header, or not Blosc 1 (format version %d)",
                                  head[0]);
    if (blocks.flags & RESERVED || blocks.item_size == 0 || blocks.size > INT32_MAX ||
        blocks.encoded < SLAB_BLOCKS_HEADER)
        return slab_codec_corrupt(err, "corrupt header");
    if (blocks.encoded > stored)
        return slab_codec_corrupt(err, "truncated data: %" PRIu64 " of %u bytes", stored,
                                  blocks.encoded);

    blocks.raw = blocks.flags & COPIED || blocks.size == 0;
    if (blocks.raw) {
        if (blocks.encoded - SLAB_BLOCKS_HEADER != blocks.size)
            return slab_codec_corrupt(err, "corrupt header");
        blocks.block_size = blocks.size;
    } else {
        if (blocks.block_size == 0 || blocks.block_size > blocks.size || blocks.flags >> 5 > ZSTD)
            return slab_codec_corrupt(err, "corrupt header");
        blocks.count = (uint32_t)slab_ceil_div(blocks.size, blocks.block_size);
        /* Each block has an offset and at least one length. */
        if (blocks.count > (blocks.encoded - SLAB_BLOCKS_HEADER) / 8)
            return slab_codec_corrupt(err, "corrupt header");
        blocks.table_end += 4 * blocks.count;
    }
    *out = blocks;
    return SLAB_OK;
}

slab_status slab_blocks_parse(const uint8_t *head, size_t got, uint64_t stored, uint64_t size,
                              slab_blocks *out, slab_error *err)
{
    SLAB_TRY(named(parse(head, got, stored, out, err), err));
    if (out->size == size) return SLAB_OK;
    return slab_codec_corrupt(err, "blosc: the chunk holds %u bytes instead of %" PRIu64, out->size,
                              size);
}

static uint32_t offset_of(const uint8_t *head, uint32_t index)
{
    return (uint32_t)slab_load_le(head + SLAB_BLOCKS_HEADER + 4 * (size_t)index, 4);
}

static int by_offset(const void *a, const void *b)
{
    uint32_t left = ((const slab_block_range *)a)->offset;
    uint32_t right = ((const slab_block_range *)b)->offset;
    return (left > right) - (left < right);
}

slab_status slab_blocks_locate(const slab_blocks *blocks, const uint8_t *head,
                               slab_block_range *ranges, slab_error *err)
{
    /* A block ends where the next in storage begins. To find that one with no further memory, each
     * range carries its block's number through two sorts, first as `size` and then as `offset`. */
    bool ordered = true;
    for (uint32_t i = 0; i < blocks->count; i++) {
        ranges[i] = (slab_block_range){offset_of(head, i), i};
        if (i > 0 && ranges[i].offset < ranges[i - 1].offset) ordered = false;
    }
    if (!ordered) qsort(ranges, blocks->count, sizeof *ranges, by_offset);
    for (uint32_t i = 0; i < blocks->count; i++) {
        uint32_t end = i + 1 < blocks->count ? ranges[i + 1].offset : blocks->encoded;
        if (ranges[i].offset < blocks->table_end || ranges[i].offset >= end)
            return slab_codec_corrupt(err, "blosc: corrupt block table");
        ranges[i] = (slab_block_range){ranges[i].size, end - ranges[i].offset};
    }
    if (!ordered) qsort(ranges, blocks->count, sizeof *ranges, by_offset);
    for (uint32_t i = 0; i < blocks->count; i++) ranges[i].offset = offset_of(head, i);
    return SLAB_OK;
}

static size_t size_of(const slab_blocks *blocks, uint32_t index)
{
    return SLAB_MIN(blocks->block_size, blocks->size - (size_t)index * blocks->block_size);
}

static bool byte_shuffled(const slab_blocks *blocks)
{
    return blocks->flags & SHUFFLED && blocks->item_size > 1;
}

/* Blosc leaves a block alone unless its items come in eights. */
static bool bit_shuffled(const slab_blocks *blocks, size_t size)
{
    size_t items = size / blocks->item_size;
    return blocks->flags & BIT_SHUFFLED && !byte_shuffled(blocks) && items && items % 8 == 0;
}

uint64_t slab_blocks_scratch(const slab_blocks *blocks)
{
    return (uint64_t)blocks->block_size * (blocks->flags & BIT_SHUFFLED ? 2 : 1);
}

slab_status slab_blosc_expand_stream(int format, slab_decoded in, uint8_t *out, size_t size,
                                     slab_workbuf *workbuf, slab_error *err)
{
    bool ok = true;
    if (in.size == size) {
        memcpy(out, in.data, size);
    } else if (format == LZ4) {
        ok = slab_lz4_expand(in.data, in.size, out, size);
    } else if (format == BLOSCLZ) {
        ok = slab_lz_expand_blosclz(in.data, in.size, out, size);
    } else if (format == SNAPPY) {
        ok = slab_lz_expand_snappy(in.data, in.size, out, size);
    } else {
        slab_codec_output output = {
            .data = out, .capacity = size, .wanted = SIZE_MAX, .workbuf = workbuf};
        const slab_codec_ops *inner = format == ZSTD ? &slab_codec_zstd : &slab_codec_zlib;
        slab_status rc = inner->decode(NULL, &output, &in, err);
        if (rc == SLAB_ERR_MEMORY) return rc;
        ok = rc == SLAB_OK && in.size == size;
    }
    return ok ? SLAB_OK : SLAB_ERR_FORMAT;
}

static bool is_split(const slab_blocks *blocks, size_t size)
{
    return !(blocks->flags & UNSPLIT) && size == blocks->block_size &&
           blocks->item_size <= MAX_STREAMS && size / blocks->item_size >= MIN_SPLIT_STREAM;
}

/* Decompresses a block to `out`, leaving it shuffled. With `planes`, it says where each stream is.
 */
static slab_status expand(const slab_blocks *blocks, uint32_t index, slab_cursor in, uint8_t *out,
                          slab_workbuf *workbuf, slab_planes *planes, slab_error *err)
{
    bool differs = slab_blosc_trailer_differs(blocks, index, in.at, slab_cursor_left(&in));
    size_t size = size_of(blocks, index);
    size_t streams = is_split(blocks, size) ? blocks->item_size : 1, each = size / streams;
    slab_status rc = size % streams ? SLAB_ERR_FORMAT : SLAB_OK;
    for (size_t i = 0; i < streams && rc == SLAB_OK; i++) {
        slab_decoded stream = {.size = slab_cursor_le(&in, 4), .shuffle = 1};
        stream.data = slab_cursor_take(&in, stream.size);
        bool stays = planes && stream.data && stream.size == each;
        if (planes) planes->at[i] = stays ? stream.data : out + i * each;
        if (stays) continue;
        rc = stream.data ? slab_blosc_expand_stream(blocks->flags >> 5, stream, out + i * each,
                                                    each, workbuf, err)
                         : SLAB_ERR_FORMAT;
    }
    /* If the streams reach the end, what looked like a trailer is data. */
    if (rc == SLAB_OK && differs && slab_cursor_left(&in))
        return slab_codec_corrupt(err, "corrupt data in block %u: its checksum does not match",
                                  index);
    return rc == SLAB_ERR_FORMAT ? slab_codec_corrupt(err, "corrupt data in block %u", index) : rc;
}

/* Decodes a block to `out`. `spare` is as large, and only used for a bit shuffle. */
static slab_status decode(const slab_blocks *blocks, uint32_t index, slab_cursor in, uint8_t *out,
                          uint8_t *spare, slab_workbuf *workbuf, slab_decoded *view,
                          slab_error *err)
{
    size_t size = size_of(blocks, index);
    bool bits = bit_shuffled(blocks, size);
    SLAB_TRY(expand(blocks, index, in, bits ? spare : out, workbuf, NULL, err));
    if (bits) slab_bits_to_planes(spare, out, size, blocks->item_size);
    *view = (slab_decoded){out, size, bits || byte_shuffled(blocks) ? blocks->item_size : 1};
    return SLAB_OK;
}

slab_status slab_blocks_decode(const slab_blocks *blocks, uint32_t index, const uint8_t *encoded,
                               size_t size, uint8_t *scratch, slab_workbuf *workbuf,
                               slab_decoded *out, slab_error *err)
{
    return named(decode(blocks, index, slab_cursor_over(encoded, size), scratch,
                        scratch + blocks->block_size, workbuf, out, err),
                 err);
}

bool slab_blocks_have_planes(const slab_blocks *blocks, uint32_t index, size_t size)
{
    return blocks->item_size == size && slab_planes_suit(size) && byte_shuffled(blocks) &&
           is_split(blocks, size_of(blocks, index));
}

slab_status slab_blocks_decode_planes(const slab_blocks *blocks, uint32_t index,
                                      const uint8_t *encoded, size_t size, uint8_t *scratch,
                                      slab_workbuf *workbuf, slab_planes *out, slab_error *err)
{
    return named(expand(blocks, index, slab_cursor_over(encoded, size), scratch, workbuf, out, err),
                 err);
}
static slab_status decode_frame(const slab_codec *codec, const slab_codec_output *output,
                                slab_decoded *view, slab_error *err)
{
    (void)codec;
    const uint8_t *frame = view->data;
    slab_blocks blocks;
    SLAB_TRY(parse(frame, view->size, view->size, &blocks, err));
    if (blocks.size > output->capacity) return SLAB_CODEC_TOO_LONG;
    if (blocks.raw) {
        /* Copied, not pointed to, so that the caller's buffers keep taking turns. */
        memcpy(output->data, frame + SLAB_BLOCKS_HEADER, blocks.size);
        *view = (slab_decoded){output->data, blocks.size, 1};
        return SLAB_OK;
    }
    size_t done = 0;
    for (uint32_t i = 0; i < blocks.count; i++) {
        if (done >= output->wanted && blocks.size == output->capacity) {
            *output->cut_short = true;
            break;
        }
        uint32_t offset = offset_of(frame, i);
        if (offset < blocks.table_end || offset >= blocks.encoded)
            return slab_codec_corrupt(err, "corrupt block table");
        /* Blocks that are out of order have no trailer, so their ends need not be exact. */
        uint32_t next = i + 1 < blocks.count ? offset_of(frame, i + 1) : 0;
        uint32_t end = next > offset && next < blocks.encoded ? next : blocks.encoded;
        slab_cursor in = slab_cursor_over(frame + offset, end - offset);
        uint8_t *destination = output->data + done;
        if (blocks.count == 1 && !output->plain)
            return decode(&blocks, i, in, destination, output->temp, output->workbuf, view, err);
        bool direct = !(blocks.flags & (SHUFFLED | BIT_SHUFFLED));
        SLAB_TRY(decode(&blocks, i, in, direct ? destination : output->temp, destination,
                        output->workbuf, view, err));
        if (!direct) slab_decoded_flatten(view, destination);
        done += view->size;
    }
    *view = (slab_decoded){output->data, done, 1};
    return SLAB_OK;
}

const slab_codec_ops slab_codec_blosc = {
    .name = "blosc",
    .zarr_name = "blosc",
    .hdf5_filter = 32001,
    .decode = decode_frame,
    .temp = slab_codec_same_size,
    .leaves_shuffled = true,
};
