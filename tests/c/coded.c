#include "coded.h"

#include "base/checked.h"
#include "base/mem.h"
#include "check.h"
#include "codec/blosc_decode.h"
#include "codec/decode.h"

#include <blosc.h>
#include <bzlib.h>
#include <libdeflate.h>
#include <lz4.h>
#include <stdlib.h>
#include <zstd.h>

slab_buf sample_bytes(size_t size, uint64_t seed)
{
    slab_buf buf = {0};
    for (uint64_t i = 0; buf.size <= size; i++)
        slab_buf_le(&buf, i / 300 % 3 == 1 ? 7 : i % 5000 * 37 + next_random(&seed) % 4, 4);
    slab_buf_truncate(&buf, size);
    return buf;
}

static uint32_t plain_checksum(slab_codec_id id, const uint8_t *data, size_t size)
{
    if (id == SLAB_CODEC_ADLER32) return libdeflate_adler32(1, data, size);
    if (id == SLAB_CODEC_CRC32) return libdeflate_crc32(0, data, size);
    uint32_t crc = ~0U, sum = 0, sums = 0;
    for (size_t i = 0; i < size; i++) {
        crc ^= data[i];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
        if (i % 2) continue;
        sum += (uint32_t)data[i] << 8 | (i + 1 < size ? data[i + 1] : 0);
        sum = (sum & 0xffff) + (sum >> 16);
        sums += sum;
        sums = (sums & 0xffff) + (sums >> 16);
    }
    return id == SLAB_CODEC_CRC32C ? ~crc : sums << 16 | sum;
}

void encode_step(const slab_codec *codec, const void *data, size_t size, slab_buf *out)
{
    size_t room = 2 * size + 1024, made = size;
    unsigned length = (unsigned)room;
    char *to = malloc(room);
    struct libdeflate_compressor *deflate = libdeflate_alloc_compressor(3);
    switch (codec->id) {
    case SLAB_CODEC_BLOSC:
        made = blosc_compress_ctx(5, BLOSC_SHUFFLE, 4, size, data, to, room, "zstd", 16384, 1);
        break;
    case SLAB_CODEC_ZSTD: made = ZSTD_compress(to, room, data, size, 1); break;
    case SLAB_CODEC_GZIP: made = libdeflate_gzip_compress(deflate, data, size, to, room); break;
    case SLAB_CODEC_ZLIB: made = libdeflate_zlib_compress(deflate, data, size, to, room); break;
    case SLAB_CODEC_LZ4:
        slab_buf_le(out, size, 4);
        made = LZ4_compress_default(data, to, (int)size, (int)room);
        break;
    case SLAB_CODEC_BZ2:
        assert_int_equal(BZ2_bzBuffToBuffCompress(to, &length, (char *)data, size, 9, 0, 0), BZ_OK);
        made = length;
        break;
    case SLAB_CODEC_SHUFFLE:
        memcpy(to, data, size);
        for (size_t width = codec->item_size, items = size / width, i = 0; i < items * width; i++)
            to[i % width * items + i / width] = ((const char *)data)[i];
        break;
    default: {
        uint32_t sum = plain_checksum(codec->id, data, size);
        memcpy(to + (codec->at_start ? 4 : 0), data, size);
        memcpy(to + (codec->at_start ? 0 : size), &sum, 4);
        made += 4;
    }
    }
    slab_buf_add(out, to, made);
    libdeflate_free_compressor(deflate);
    free(to);
}

slab_buf encode_chain(slab_chain chain, const slab_buf *plain)
{
    slab_buf held = {0};
    slab_buf_add(&held, plain->data, plain->size);
    for (int i = 0; i < chain.count; i++) {
        slab_buf next = {0};
        encode_step(&chain.steps[i], held.data ? held.data : "", held.size, &next);
        slab_buf_release(&held);
        held = next;
    }
    return held;
}

/* A copy with nothing after it, so that a sanitizer sees any read past the end. */
static uint8_t *tight_copy(const void *data, size_t size)
{
    uint8_t *copy = malloc(SLAB_MAX(size, 1));
    if (size) memcpy(copy, data, size);
    return copy;
}

static slab_status append_view(const slab_decoded *view, slab_buf *out, slab_error *err)
{
    uint8_t *flat = slab_buf_extend(out, view->size);
    if (flat) slab_decoded_flatten(view, flat);
    return slab_buf_status(out, err);
}

/* Decoding into room of exactly the chunk's size, as into the cache, must give the same bytes. */
static slab_status check_in_destination(const slab_chunk_pipeline *coding, const uint8_t *encoded,
                                        size_t size, slab_workspace work, const slab_buf *right,
                                        slab_error *err)
{
    work.destination = malloc(SLAB_MAX(coding->size, 1));
    slab_decoded view;
    slab_status rc = slab_decode(coding, encoded, size, coding->size, work, &view, err);
    if (rc == SLAB_OK && view.data != work.destination)
        slab_decoded_flatten(&view, work.destination);
    if (rc == SLAB_OK && right->size && memcmp(work.destination, right->data, right->size) != 0)
        abort();
    free(work.destination);
    return rc;
}

slab_status decode_whole(const slab_chunk_pipeline *coding, const void *encoded, size_t size,
                         uint64_t wanted, slab_buf *out, slab_error *err)
{
    slab_buf_release(out);
    uint8_t *copy = tight_copy(encoded, size);
    uint8_t *scratch = malloc(SLAB_MAX(slab_chunk_requirements(coding).scratch, 1));
    slab_workbuf space = {0};
    slab_decoded view;
    slab_status rc = slab_decode(coding, copy, size, wanted,
                                 (slab_workspace){scratch, &space, NULL}, &view, err);
    if (rc == SLAB_OK) rc = append_view(&view, out, err);
    if (rc == SLAB_OK && wanted >= coding->size)
        rc = check_in_destination(coding, copy, size, (slab_workspace){scratch, &space, NULL}, out,
                                  err);
    if (space.state) space.free_state(space.state);
    free(scratch);
    free(copy);
    return rc;
}

slab_status decode_blocks(const void *encoded, size_t stored, uint64_t size, slab_buf *out,
                          slab_error *err)
{
    slab_buf_release(out);
    slab_blocks blocks;
    SLAB_TRY(slab_blocks_parse(encoded, stored, stored, size, &blocks, err));
    if (blocks.raw) {
        slab_buf_add(out, (const char *)encoded + SLAB_BLOCKS_HEADER, size);
        return slab_buf_status(out, err);
    }
    uint8_t *head = tight_copy(encoded, blocks.table_end);
    uint8_t *scratch = malloc(slab_blocks_scratch(&blocks));
    slab_block_range *ranges = malloc(blocks.count * sizeof *ranges);
    slab_workbuf space = {0};
    slab_status rc = slab_blocks_locate(&blocks, head, ranges, err);
    for (uint32_t i = 0; i < blocks.count && rc == SLAB_OK; i++) {
        uint8_t *block = tight_copy((const char *)encoded + ranges[i].offset, ranges[i].size);
        slab_decoded view;
        rc = slab_blocks_decode(&blocks, i, block, ranges[i].size, scratch, &space, &view, err);
        if (rc == SLAB_OK) rc = append_view(&view, out, err);
        free(block);
    }
    if (space.state) space.free_state(space.state);
    free(ranges);
    free(scratch);
    free(head);
    return rc;
}

static slab_status read_stored(void *arg, uint64_t offset, size_t size, void *out, slab_error *err)
{
    (void)err;
    const slab_decoded *stored = arg;
    if (offset + size > stored->size) abort();
    memcpy(out, stored->data + offset, size);
    return SLAB_OK;
}

slab_status decode_stream(const slab_chunk_pipeline *coding, const void *encoded, size_t size,
                          size_t piece, size_t step, slab_buf *out, slab_error *err)
{
    slab_buf_release(out);
    uint8_t *flat = slab_buf_extend(out, coding->size);
    SLAB_TRY(slab_buf_status(out, err));
    slab_decoded stored = {encoded, size, 1};
    slab_stream_input input = {read_stored, &stored, size, piece};
    uint64_t memory = slab_stream_memory(coding, encoded, SLAB_MIN(size, SLAB_STREAM_HEAD), piece);
    slab_stream *stream = NULL;
    slab_status rc =
        slab_stream_open(coding, &input, SLAB_MIN(memory, 256 * SLAB_MIB), &stream, err);
    for (size_t done = 0; rc == SLAB_OK && done < coding->size; done += step)
        rc = slab_stream_read(stream, flat + done, SLAB_MIN(step, coding->size - done), err);
    if (rc == SLAB_OK) rc = slab_stream_finish(stream, err);
    slab_stream_close(stream);
    return rc;
}
