/* Blosc frames against c-blosc, and shard indexes. */
#include "base/checked.h"
#include "check.h"
#include "codec/blosc_decode.h"
#include "codec/decode.h"
#include "codec/shard.h"
#include "coded.h"

#include <blosc.h>
#include <stdlib.h>

static const slab_codec blosc = {.id = SLAB_CODEC_BLOSC};
static slab_error err;
static slab_buf got;

static slab_buf compress(const slab_buf *plain, const char *name, int level, int shuffle,
                         size_t item_size, size_t block_size)
{
    slab_buf frame = {0};
    size_t room = plain->size + BLOSC_MAX_OVERHEAD;
    int size = blosc_compress_ctx(level, shuffle, item_size, plain->size, plain->data,
                                  slab_buf_extend(&frame, room), room, name, block_size, 1);
    assert_true(size > 0);
    slab_buf_truncate(&frame, (size_t)size);
    return frame;
}

static void assert_decodes(const slab_buf *frame, const slab_buf *plain)
{
    slab_chunk_pipeline coding = {{&blosc, 1}, 0, plain->size};
    assert_ok(decode_blocks(frame->data, frame->size, plain->size, &got, &err));
    assert_int_equal(got.size, plain->size);
    assert_memory_equal(got.data, plain->data, plain->size);
    for (size_t wanted = plain->size / 3; wanted <= plain->size; wanted += plain->size - wanted) {
        assert_ok(decode_whole(&coding, frame->data, frame->size, wanted, &got, &err));
        assert_in_range(got.size, wanted, plain->size);
        assert_memory_equal(got.data, plain->data, got.size);
        if (wanted == plain->size) break;
    }
}

static void every_kind_of_frame_decodes(void **state)
{
    (void)state;
    const char *names[] = {"blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd"};
    const size_t items[] = {1, 2, 3, 4, 8, 16, 17, 255}, blocks[] = {0, 128, 1000, 4096, 40000};
    uint64_t seed = 1;
    for (int round = 0; round < 900; round++) {
        size_t item = items[next_random(&seed) % SLAB_COUNT(items)];
        size_t size = next_random(&seed) % (round % 5 ? 3000 : 200000);
        slab_buf plain = sample_bytes(round % 7 < 3 ? size / (8 * item) * 8 * item : size, seed);
        slab_buf frame = compress(&plain, names[round % 6], (int)(next_random(&seed) % 7),
                                  round / 6 % 3, item, blocks[next_random(&seed) % 5]);
        assert_decodes(&frame, &plain);
        slab_buf_release(&frame);
        slab_buf_release(&plain);
    }
}

static void distant_matches_decode(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (size_t period = 8189; period < 70000; period += period < 8195 ? 1 : 19000) {
        slab_buf plain = sample_bytes(250000, 0);
        for (size_t i = 0; i < plain.size; i++) {
            char fresh = (char)(i % 64 < 40 ? 0 : next_random(&seed));
            plain.data[i] = i < period ? fresh : plain.data[i - period];
        }
        slab_buf frame = compress(&plain, "blosclz", 9, 0, 1, plain.size);
        assert_true(frame.size < plain.size / 2);
        assert_decodes(&frame, &plain);
        slab_buf_release(&frame);
        slab_buf_release(&plain);
    }
}

static void blocks_may_be_stored_in_any_order(void **state)
{
    (void)state;
    slab_buf plain = sample_bytes(10000, 3), frame = compress(&plain, "zstd", 3, 1, 4, 1024);
    slab_blocks blocks;
    slab_block_range ranges[10];
    const uint8_t *bytes = (const uint8_t *)frame.data;
    assert_ok(slab_blocks_parse(bytes, frame.size, frame.size, plain.size, &blocks, &err));
    assert_int_equal(blocks.count, 10);
    assert_ok(slab_blocks_locate(&blocks, bytes, ranges, &err));
    slab_buf mixed = {0};
    slab_buf_add(&mixed, bytes, blocks.table_end);
    for (size_t i = 0; i < 10; i++) {
        size_t block = (i * 7 + 4) % 10;
        memcpy(mixed.data + SLAB_BLOCKS_HEADER + 4 * block, &mixed.size, 4);
        slab_buf_add(&mixed, bytes + ranges[block].offset, ranges[block].size);
    }
    assert_decodes(&mixed, &plain);

    memcpy(mixed.data + SLAB_BLOCKS_HEADER, mixed.data + SLAB_BLOCKS_HEADER + 4, 4);
    assert_fails(decode_blocks(mixed.data, mixed.size, 10000, &got, &err), SLAB_ERR_FORMAT,
                 "table");
    assert_fails(decode_blocks(bytes, frame.size, 9999, &got, &err), SLAB_ERR_FORMAT, "of 9999");
    assert_fails(decode_blocks(bytes, frame.size - 1, 10000, &got, &err), SLAB_ERR_FORMAT, "trunc");
    slab_buf_release(&mixed);
    slab_buf_release(&frame);
    slab_buf_release(&plain);
}

static void a_single_block_is_left_shuffled(void **state)
{
    (void)state;
    slab_buf plain = sample_bytes(4096, 4), frame = compress(&plain, "lz4", 5, 1, 4, 0);
    slab_chunk_pipeline coding = {{&blosc, 1}, 0, plain.size};
    uint8_t *scratch = malloc(slab_chunk_requirements(&coding).scratch);
    slab_workbuf space = {0};
    slab_decoded view;
    assert_ok(slab_decode(&coding, (uint8_t *)frame.data, frame.size, 4096,
                          (slab_workspace){scratch, &space, NULL}, &view, &err));
    assert_int_equal(view.shuffle, 4);
    free(scratch);
    slab_buf_release(&frame);
    slab_buf_release(&plain);
}

static void shard_indexes_are_verified(void **state)
{
    (void)state;
    const slab_codec crc = {.id = SLAB_CODEC_CRC32, .at_start = true};
    slab_shard_index index = {.chain = {&crc, 1}, .big_endian = true};
    uint64_t words[] = {__builtin_bswap64(7), __builtin_bswap64(9), UINT64_MAX, UINT64_MAX};
    for (int damage = 0; damage < 3; damage++) {
        slab_buf stored = {0};
        if (damage == 2) words[3] = 0;
        encode_step(&crc, words, sizeof words, &stored);
        assert_int_equal(slab_shard_index_size(&index, 2), stored.size);
        stored.data[9] ^= (char)(damage == 1);
        slab_status rc = slab_shard_index_decode(&index, 2, (uint8_t *)stored.data, &err);
        if (damage)
            assert_fails(rc, SLAB_ERR_FORMAT, damage == 1 ? "checksum" : "entry 1");
        else
            assert_memory_equal(stored.data, ((uint64_t[]){7, 9, UINT64_MAX, UINT64_MAX}), 32);
        slab_buf_release(&stored);
    }
}

static void a_shard_decodes_inside_other_codecs(void **state)
{
    (void)state;
    const slab_codec zlib = {.id = SLAB_CODEC_ZLIB};
    const uint8_t transposed[] = {1, 0};
    slab_shard_codec shard = {2,   (int64_t[]){4, 6}, (int64_t[]){2, 3},    transposed, 1,
                              ".", {&zlib, 1},        {.order = transposed}};
    const slab_codec steps[] = {{.id = SLAB_CODEC_SHARD, .shard = &shard}, {.id = SLAB_CODEC_ZSTD}};
    const char *chunks[] = {"adbecf", NULL, "ADBECF", "142536"};
    slab_buf body = {0}, index = {0};
    for (int i = 0; i < 4; i++) {
        size_t offset = body.size;
        if (chunks[i]) encode_step(&zlib, chunks[i], 6, &body);
        slab_buf_le(&index, chunks[i] ? offset : UINT64_MAX, 8);
        slab_buf_le(&index, chunks[i] ? body.size - offset : UINT64_MAX, 8);
    }
    slab_buf_add(&body, index.data, index.size);
    slab_buf stored = encode_chain((slab_chain){steps + 1, 1}, &body);
    slab_chunk_pipeline coding = {{steps, 2}, 0, 24};
    assert_true(slab_chain_valid(coding.chain));
    assert_ok(decode_whole(&coding, stored.data, stored.size, 24, &got, &err));
    assert_string_equal(got.data, "abcABCdefDEF...123...456");

    shard.chain = coding.chain;
    assert_false(slab_chain_valid(coding.chain));
    slab_buf_release(&stored);
    slab_buf_release(&index);
    slab_buf_release(&body);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_frame_decodes),
        cmocka_unit_test(distant_matches_decode),
        cmocka_unit_test(blocks_may_be_stored_in_any_order),
        cmocka_unit_test(a_single_block_is_left_shuffled),
        cmocka_unit_test(shard_indexes_are_verified),
        cmocka_unit_test(a_shard_decodes_inside_other_codecs),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    slab_buf_release(&got);
    return failed;
}
