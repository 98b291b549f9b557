/* The HDF5 plug-in Blosc2. What it stores is a frame of one Blosc2 chunk, and then a chunk that
 * holds its offset. If the frame's header has the layer "b2nd", each block is a box of the array.
 */
#include "base/checked.h"
#include "codec/blosc2_chunk.h"

#include <string.h>

/* Places in the header. It is MessagePack, but of fixed widths. */
enum {
    MAGIC = 2,
    HEADER_SIZE = 0x0B,
    DECODED_SIZE = 0x1E,
    CHUNKS_SIZE = 0x27,
    ITEM_SIZE = 0x30,
    LAYER_COUNT = 0x5C
};

/* In place of an offset, for a chunk that is not stored. */
#define ALL_ZEROS ((uint64_t)0x81 << 56)
#define MAX_RANK 16

#define corrupt(err) slab_codec_corrupt(err, "a corrupt or truncated frame")

typedef struct boxes {
    int rank; /* 0 if the blocks simply follow each other */
    uint64_t shape[MAX_RANK];
    uint64_t block[MAX_RANK]; /* the last axis of both is in bytes */
} boxes;

/* A number after its MessagePack tag. */
static uint64_t take_number(slab_cursor *in, int width)
{
    slab_cursor_take(in, 1);
    return slab_cursor_be(in, width);
}

static void take_list(slab_cursor *in, int rank, int width, uint64_t *out)
{
    slab_cursor_take(in, 1);
    for (int axis = 0; axis < rank; axis++) out[axis] = take_number(in, width);
}

static bool read_boxes(slab_cursor header, uint64_t item_size, boxes *out)
{
    slab_cursor names = header;
    slab_cursor_take(&names, LAYER_COUNT);
    for (uint64_t left = slab_cursor_be(&names, 2); left && !names.failed; left--) {
        size_t size = slab_cursor_be(&names, 1) & 0x1F;
        const uint8_t *name = slab_cursor_take(&names, size);
        uint64_t offset = take_number(&names, 4), chunk[MAX_RANK];
        if (names.failed || size != 4 || memcmp(name, "b2nd", 4) != 0) continue;
        slab_cursor_take(&header, offset + 7); /* the layer's length, a list's tag and a version */
        int rank = out->rank = (int)slab_cursor_be(&header, 1);
        if (rank < 1 || rank > MAX_RANK) return false;
        take_list(&header, rank, 8, out->shape);
        take_list(&header, rank, 4, chunk);
        take_list(&header, rank, 4, out->block);
        if (memcmp(chunk, out->shape, (size_t)rank * sizeof *chunk) != 0) return false;
        out->shape[rank - 1] *= item_size;
        out->block[rank - 1] *= item_size;
        return !header.failed;
    }
    return !names.failed;
}

/* The size of the array, or 0 if the chunk is not made of its boxes. */
static uint64_t size_of(const boxes *b, const slab_blosc2_chunk *chunk)
{
    uint64_t size = 1, block = 1, padded = 1;
    for (int axis = 0; axis < b->rank; axis++) {
        if (!b->block[axis] || b->block[axis] > b->shape[axis]) return 0;
        size = slab_codec_size_times(size, b->shape[axis]);
        block = slab_codec_size_times(block, b->block[axis]);
        padded = slab_codec_size_times(padded, slab_round_up(b->shape[axis], b->block[axis]));
    }
    return padded == chunk->size && (!chunk->bytes || block == chunk->block_size) ? size : 0;
}

/* Copies block `number` to its box, less what overhangs the array. */
static void place(const boxes *b, uint64_t number, const uint8_t *block, size_t size, uint8_t *out)
{
    uint64_t start[MAX_RANK];
    int last = b->rank - 1;
    for (int axis = last; axis >= 0; axis--) {
        uint64_t count = (b->shape[axis] + b->block[axis] - 1) / b->block[axis];
        start[axis] = number % count * b->block[axis];
        number /= count;
    }
    for (uint64_t row = 0; row < size / b->block[last]; row++) {
        uint64_t at = start[last], stride = b->shape[last], rest = row;
        bool inside = true;
        for (int axis = last - 1; axis >= 0; stride *= b->shape[axis], rest /= b->block[axis--]) {
            uint64_t position = start[axis] + rest % b->block[axis];
            inside &= position < b->shape[axis];
            at += position * stride;
        }
        if (inside)
            memcpy(out + at, block + row * b->block[last],
                   SLAB_MIN(b->block[last], b->shape[last] - start[last]));
    }
}

static slab_status decode_blocks(const slab_blosc2_chunk *chunk, const boxes *b,
                                 const slab_codec_output *output, slab_error *err)
{
    uint8_t *spare = output->temp, *first = b->rank ? spare + chunk->block_size : output->data;
    for (size_t at = 0; at < chunk->size; at += chunk->block_size) {
        uint8_t *out = first + (b->rank ? SLAB_MIN(at, chunk->block_size) : at);
        SLAB_TRY(slab_blosc2_block(chunk, at, first, out, spare, output->workbuf, err));
        if (b->rank > 0) place(b, at / chunk->block_size, out, chunk->block_size, output->data);
    }
    return SLAB_OK;
}

static slab_status read_offset(slab_cursor in, slab_workbuf *workbuf, uint64_t *offset,
                               slab_error *err)
{
    slab_blosc2_chunk index;
    uint8_t bytes[sizeof *offset], spare[sizeof *offset];
    SLAB_TRY(slab_blosc2_chunk_parse(in, &index, err));
    if (index.size != sizeof bytes || index.block_size != sizeof bytes)
        return slab_codec_corrupt(err, "the frame is corrupt, or has more than one chunk");
    SLAB_TRY(slab_blosc2_block(&index, 0, NULL, bytes, spare, workbuf, err));
    *offset = slab_load_le(bytes, sizeof bytes);
    return SLAB_OK;
}

static slab_status decode(const slab_codec *codec, const slab_codec_output *output,
                          slab_decoded *view, slab_error *err)
{
    (void)codec;
    const uint8_t *head = view->data;
    if (view->size < LAYER_COUNT || memcmp(head + MAGIC, "b2frame", 8) != 0) return corrupt(err);
    slab_cursor rest = slab_cursor_over(head, view->size);
    uint64_t header_size = slab_load_be(head + HEADER_SIZE, 4),
             chunks_size = slab_load_be(head + CHUNKS_SIZE, 8), offset;
    slab_cursor_take(&rest, header_size);
    const uint8_t *chunks = slab_cursor_take(&rest, chunks_size);
    boxes b = {0};
    if (rest.failed ||
        !read_boxes(slab_cursor_over(head, header_size), slab_load_be(head + ITEM_SIZE, 4), &b))
        return corrupt(err);
    SLAB_TRY(read_offset(rest, output->workbuf, &offset, err));
    slab_blosc2_chunk chunk = {.size = slab_load_be(head + DECODED_SIZE, 8)};
    if (offset != ALL_ZEROS) {
        if (offset >= chunks_size) return corrupt(err);
        SLAB_TRY(slab_blosc2_chunk_parse(slab_cursor_over(chunks + offset, chunks_size - offset),
                                         &chunk, err));
    }
    uint64_t size = b.rank ? size_of(&b, &chunk) : chunk.size;
    if (!size) return corrupt(err);
    if (size > output->capacity) return SLAB_CODEC_TOO_LONG;
    *view = (slab_decoded){output->data, size, 1};
    if (chunk.bytes) return decode_blocks(&chunk, &b, output, err);
    memset(output->data, 0, size);
    return SLAB_OK;
}

/* Three blocks, each of which may be all of it. */
static uint64_t temp(const slab_codec *codec, uint64_t size)
{
    (void)codec;
    return slab_codec_size_times(size, 3);
}

/* Boxes that overhang the array are stored whole. */
static uint64_t bound(const slab_codec *codec, uint64_t size)
{
    (void)codec;
    return slab_codec_size_sum(slab_codec_size_times(size, 4), 4096);
}

const slab_codec_ops slab_codec_blosc2 = {
    .name = "blosc2", .hdf5_filter = 32026, .decode = decode, .bound = bound, .temp = temp};
