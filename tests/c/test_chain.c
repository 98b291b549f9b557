/* Chains, decoded whole and as streams. */
#include "base/checked.h"
#include "base/mem.h"
#include "check.h"
#include "codec/decode.h"
#include "codec/encode.h"
#include "coded.h"

#include <zstd.h>

#define STEP(name) {.id = SLAB_CODEC_##name}
#define SHUFFLE(size) {.id = SLAB_CODEC_SHUFFLE, .item_size = (size)}
#define CODING(steps, size) ((slab_chunk_pipeline){{steps, SLAB_COUNT(steps)}, 0, size})

static const slab_codec every_step[] = {
    STEP(BLOSC),  STEP(ZSTD),    STEP(GZIP),       STEP(ZLIB),
    STEP(LZ4),    STEP(BZ2),     STEP(FLETCHER32), {.id = SLAB_CODEC_CRC32, .at_start = true},
    STEP(CRC32C), STEP(ADLER32), SHUFFLE(4),       SHUFFLE(3),
    SHUFFLE(8),   SHUFFLE(1),
};
#define COMPRESSORS 6

static slab_error err;
static slab_buf got;

static void assert_got(const slab_buf *plain)
{
    assert_int_equal(got.size, plain->size);
    assert_memory_equal(got.data, plain->data, plain->size);
}

/* Whole and, where the chain allows, streamed. */
static void assert_decodes(const slab_chunk_pipeline *coding, const slab_buf *stored,
                           const slab_buf *plain)
{
    assert_ok(decode_whole(coding, stored->data, stored->size, coding->size, &got, &err));
    assert_got(plain);
    if (slab_chunk_requirements(coding).access != SLAB_ACCESS_STREAM) return;
    assert_ok(decode_stream(coding, stored->data, stored->size, 1, 4099, &got, &err));
    assert_got(plain);
    assert_ok(decode_stream(coding, stored->data, stored->size, 50000, 7, &got, &err));
    assert_got(plain);
}

static void assert_refused(const slab_chunk_pipeline *coding, const slab_buf *stored,
                           const char *mention)
{
    assert_fails(decode_whole(coding, stored->data, stored->size, coding->size, &got, &err),
                 SLAB_ERR_FORMAT, mention);
    if (slab_chunk_requirements(coding).access == SLAB_ACCESS_STREAM)
        assert_fails(decode_stream(coding, stored->data, stored->size, 64, 100, &got, &err),
                     SLAB_ERR_FORMAT, mention);
}

static void random_chains_round_trip(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 500; round++) {
        slab_codec steps[4];
        slab_chain chain = {steps, (int)(next_random(&seed) % 5)};
        for (int i = 0; i < chain.count; i++)
            steps[i] = every_step[next_random(&seed) % SLAB_COUNT(every_step)];
        slab_buf plain = sample_bytes(1 + next_random(&seed) % (round % 4 ? 300 : 40000), seed);
        slab_buf stored = encode_chain(chain, &plain);
        slab_chunk_pipeline coding = {chain, 0, plain.size};
        assert_true(slab_chain_valid(chain));
        assert_true(stored.size <= slab_chunk_requirements(&coding).encoded_bound);
        assert_decodes(&coding, &stored, &plain);

        slab_workbuf space = {0};
        slab_buf_release(&got);
        assert_ok(slab_decode_unsized(chain, (uint8_t *)stored.data, stored.size, SLAB_MIB, &space,
                                      &got, &err));
        assert_got(&plain);
        if (space.state) space.free_state(space.state);
        slab_buf_release(&plain);
        slab_buf_release(&stored);
    }
}

static void wrong_sizes_and_truncation_are_refused(void **state)
{
    (void)state;
    slab_buf plain = sample_bytes(1600, 2);
    for (int i = 0; i < COMPRESSORS; i++) {
        slab_chunk_pipeline coding = {{&every_step[i], 1}, 0, plain.size - 1};
        slab_buf stored = encode_chain(coding.chain, &plain), name = {0};
        slab_chain_describe(coding.chain, &name);
        assert_refused(&coding, &stored, "more than its 1599 bytes");
        coding.size += 2;
        assert_refused(&coding, &stored, "1600 bytes instead of 1601");
        coding.size = plain.size;
        while (stored.size) {
            slab_buf_truncate(&stored, stored.size - 1);
            assert_refused(&coding, &stored, name.data);
        }
        slab_buf_release(&stored);
        slab_buf_release(&name);
    }
    slab_buf_release(&plain);
}

static void a_flipped_bit_never_passes_a_checksum(void **state)
{
    (void)state;
    const slab_codec netcdf[] = {STEP(FLETCHER32), SHUFFLE(4)}, zarr[] = {STEP(ZSTD), STEP(CRC32C)};
    const slab_codec prefixed[] = {{.id = SLAB_CODEC_ADLER32, .at_start = true}};
    slab_buf plain = sample_bytes(200, 3);
    slab_chunk_pipeline codings[] = {CODING(netcdf, 200), CODING(zarr, 200), CODING(prefixed, 200)};
    for (size_t i = 0; i < SLAB_COUNT(codings); i++) {
        assert_true(slab_chunk_requirements(&codings[i]).verified);
        slab_buf stored = encode_chain(codings[i].chain, &plain);
        for (size_t at = 0; at < stored.size; at++) {
            stored.data[at] ^= 4;
            assert_refused(&codings[i], &stored, "");
            stored.data[at] ^= 4;
        }
        slab_buf_release(&stored);
    }
    slab_buf_release(&plain);
}

static void fletcher_sums_survive_extreme_words(void **state)
{
    (void)state;
    const slab_codec steps[] = {STEP(FLETCHER32)};
    for (int byte = 0; byte <= 255; byte += 255) {
        slab_buf plain = sample_bytes(100001, 0);
        memset(plain.data, byte, plain.size);
        slab_chunk_pipeline coding = CODING(steps, plain.size);
        slab_buf stored = encode_chain(coding.chain, &plain);
        assert_decodes(&coding, &stored, &plain);
        slab_buf_release(&stored);
        slab_buf_release(&plain);
    }
}

static void frames_and_members_concatenate(void **state)
{
    (void)state;
    const slab_codec steps[] = {STEP(ZSTD), STEP(GZIP), STEP(BZ2)};
    slab_buf plain = sample_bytes(300000, 4);
    for (int i = 0; i < 3; i++) {
        slab_chunk_pipeline coding = {{&steps[i], 1}, 0, plain.size};
        slab_buf stored = {0};
        if (i == 0) slab_buf_add(&stored, "\x50\x2a\x4d\x18\2\0\0\0hi", 10); /* skippable */
        encode_step(&steps[i], plain.data, 10, &stored);
        encode_step(&steps[i], plain.data, 0, &stored);
        encode_step(&steps[i], plain.data + 10, plain.size - 10, &stored);
        assert_decodes(&coding, &stored, &plain);
        encode_step(&steps[i], plain.data, 1, &stored);
        assert_refused(&coding, &stored, "more than its");
        slab_buf_release(&stored);
    }
    slab_buf_release(&plain);
}

static void trailing_bytes_are_treated_as_numcodecs_does(void **state)
{
    (void)state;
    const bool takes_zeros[COMPRESSORS] = {true, false, true, true, false, true};
    const bool takes_text[COMPRESSORS] = {true, false, false, true, false, true};
    slab_buf plain = sample_bytes(999, 5);
    for (int i = 0; i < COMPRESSORS; i++) {
        slab_chunk_pipeline coding = {{&every_step[i], 1}, 0, plain.size};
        slab_buf stored = encode_chain(coding.chain, &plain);
        slab_buf_le(&stored, 0, 8);
        takes_zeros[i] ? assert_decodes(&coding, &stored, &plain)
                       : assert_refused(&coding, &stored, "corrupt");
        slab_buf_text(&stored, "and then some text");
        takes_text[i] ? assert_decodes(&coding, &stored, &plain)
                      : assert_refused(&coding, &stored, "corrupt");
        slab_buf_release(&stored);
    }
    slab_buf_release(&plain);
}

static void gzip_headers_may_have_every_field(void **state)
{
    (void)state;
    const slab_codec steps[] = {STEP(GZIP)};
    const char head[] = "\x1f\x8b\x08\x1c\0\0\0\0\0\3\5\0extra"
                        "a rather long file name\0and a comment";
    slab_buf plain = sample_bytes(999, 6), stored = {0};
    slab_chunk_pipeline coding = CODING(steps, plain.size);
    slab_buf bare = encode_chain(coding.chain, &plain);
    slab_buf_add(&stored, head, sizeof head);
    slab_buf_add(&stored, bare.data + 10, bare.size - 10);
    assert_decodes(&coding, &stored, &plain);
    slab_buf_release(&bare);
    slab_buf_release(&stored);
    slab_buf_release(&plain);
}

static void zstd_stops_early_unless_that_skips_a_check(void **state)
{
    (void)state;
    const slab_codec steps[] = {STEP(ZSTD)};
    slab_buf plain = sample_bytes(1000000, 7), stored = sample_bytes(1100000, 0);
    slab_chunk_pipeline coding = CODING(steps, plain.size);
    for (int variant = 0; variant < 3; variant++) {
        ZSTD_CCtx *zstd = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, variant == 1);
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_contentSizeFlag, variant != 2);
        stored.size = ZSTD_compress2(zstd, stored.data, 1100000, plain.data, plain.size);
        ZSTD_freeCCtx(zstd);
        assert_ok(decode_whole(&coding, stored.data, stored.size, 200000, &got, &err));
        assert_int_equal(got.size, variant ? plain.size : 2 * ZSTD_BLOCKSIZE_MAX);
        assert_memory_equal(got.data, plain.data, got.size);
        assert_fails(decode_whole(&coding, stored.data, stored.size - 1, 200000, &got, &err),
                     SLAB_ERR_FORMAT, "zstd");
        assert_decodes(&coding, &stored, &plain);
    }
    slab_buf_release(&stored);
    slab_buf_release(&plain);
}

static void skipped_steps_are_not_undone(void **state)
{
    (void)state;
    const slab_codec steps[] = {SHUFFLE(4), {.id = SLAB_CODEC_UNKNOWN, .params = {307}}};
    slab_buf plain = sample_bytes(64, 8), stored = encode_chain((slab_chain){steps, 1}, &plain);
    slab_chunk_pipeline coding = CODING(steps, plain.size);
    assert_fails(decode_whole(&coding, stored.data, 64, 64, &got, &err), SLAB_ERR_UNSUPPORTED,
                 "307");
    coding.filter_mask = 2;
    assert_decodes(&coding, &stored, &plain);
    assert_int_equal(slab_chunk_requirements(&coding).scratch, 0);
    coding.filter_mask = 3;
    assert_int_equal(slab_chunk_requirements(&coding).access, SLAB_ACCESS_RAW);
    slab_buf_release(&stored);
    slab_buf_release(&plain);
}

static void text_becomes_padded_with_nul(void **state)
{
    (void)state;
    slab_codec steps[] = {{.id = SLAB_CODEC_TEXT_PADDING, .item_size = 4}};
    slab_chunk_pipeline coding = CODING(steps, 12);
    assert_ok(decode_whole(&coding, "a\0xyfull b  ", 12, 12, &got, &err));
    assert_memory_equal(got.data, "a\0\0\0full b  ", 12);
    steps[0].params[0] = ' ';
    assert_ok(decode_whole(&coding, "    full b  ", 12, 12, &got, &err));
    assert_memory_equal(got.data, "\0\0\0\0full b\0\0", 12);
}

static void unsized_chunks_stop_at_their_limit(void **state)
{
    (void)state;
    slab_buf plain = sample_bytes(100000, 0);
    memset(plain.data, 'x', plain.size);
    for (int i = 0; i < COMPRESSORS; i++) {
        slab_chain chain = {&every_step[i], 1};
        slab_buf stored = encode_chain(chain, &plain);
        slab_workbuf space = {0};
        const uint8_t *bytes = (const uint8_t *)stored.data;
        slab_buf_release(&got);
        assert_fails(slab_decode_unsized(chain, bytes, stored.size, 99999, &space, &got, &err),
                     SLAB_ERR_BUDGET, "99999");
        assert_ok(slab_decode_unsized(chain, bytes, stored.size, 100000, &space, &got, &err));
        assert_got(&plain);
        if (space.state) space.free_state(space.state);
        slab_buf_release(&stored);
    }
    slab_buf_release(&plain);
}

static void each_allocation_may_fail(void **state)
{
    (void)state;
    slab_buf plain = sample_bytes(5000, 9);
    for (int i = 0; i < 2 * COMPRESSORS; i++) {
        const slab_codec steps[] = {STEP(FLETCHER32), SHUFFLE(2), every_step[i / 2]};
        slab_chunk_pipeline coding = CODING(steps, plain.size);
        bool streamed = i % 2 && slab_chunk_requirements(&coding).access == SLAB_ACCESS_STREAM;
        slab_buf stored = encode_chain(coding.chain, &plain);
        for (int64_t count = 0;; count++) {
            slab_mem_fail_after(count);
            slab_status rc =
                streamed ? decode_stream(&coding, stored.data, stored.size, 512, 999, &got, &err)
                         : decode_whole(&coding, stored.data, stored.size, 5000, &got, &err);
            bool spared = slab_mem_fail_after(-1);
            assert_int_equal(rc, spared ? SLAB_OK : SLAB_ERR_MEMORY);
            if (spared) break;
        }
        assert_got(&plain);
        slab_buf_release(&stored);
    }
    slab_buf_release(&plain);
}

static void encoders_round_trip(void **state)
{
    (void)state;
    const char *names[] = {"blosc-lz4", "zstd:-3", "gzip:1", "blosc-zstd", "blosc-lz4:0", "none"};
    const slab_codec steps[] = {STEP(BLOSC), STEP(ZSTD), STEP(GZIP), STEP(BLOSC), STEP(BLOSC)};
    const size_t sizes[] = {0, 1, 130, 1200003};
    uint64_t seed = 10;
    for (size_t i = 0; i < SLAB_COUNT(names) * SLAB_COUNT(sizes) * 2; i++) {
        size_t which = i % SLAB_COUNT(names), rest = i / SLAB_COUNT(names);
        slab_compressor compressor;
        assert_ok(slab_compressor_parse(names[which], &compressor, &err));
        slab_buf plain = sample_bytes(sizes[rest / 2], i);
        for (size_t at = 0; rest % 2 && at < plain.size; at++)
            plain.data[at] = (char)next_random(&seed);
        uint8_t *out = slab_malloc(slab_encode_bound(compressor, plain.size));
        size_t size;
        assert_ok(slab_encode(compressor, (uint8_t *)plain.data, plain.size, 4, out, &size, &err));
        slab_chunk_pipeline coding = {{steps + which, which < SLAB_COUNT(steps)}, 0, plain.size};
        assert_ok(decode_whole(&coding, out, size, plain.size, &got, &err));
        assert_got(&plain);
        slab_free(out);
        slab_buf_release(&plain);
    }
    slab_compressor compressor;
    assert_fails(slab_compressor_parse("lzma", &compressor, &err), SLAB_ERR_ARGUMENT, "blosc-zstd");
    assert_fails(slab_compressor_parse("gzip:10", &compressor, &err), SLAB_ERR_ARGUMENT, "0 to 9");
    assert_fails(slab_compressor_parse("zstd:", &compressor, &err), SLAB_ERR_ARGUMENT, "level");
    assert_int_equal(slab_crc32c("123456789", 9), 0xe3069283);
}

static void different_chains_hash_differently(void **state)
{
    (void)state;
    for (size_t a = 0; a < SLAB_COUNT(every_step); a++) {
        for (size_t b = 0; b < SLAB_COUNT(every_step); b++) {
            slab_chain left = {&every_step[a], 1}, right = {&every_step[b], 1};
            assert_int_equal(slab_hash_equal(slab_chain_hash(left), slab_chain_hash(right)),
                             a == b);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_chains_round_trip),
        cmocka_unit_test(wrong_sizes_and_truncation_are_refused),
        cmocka_unit_test(a_flipped_bit_never_passes_a_checksum),
        cmocka_unit_test(fletcher_sums_survive_extreme_words),
        cmocka_unit_test(frames_and_members_concatenate),
        cmocka_unit_test(trailing_bytes_are_treated_as_numcodecs_does),
        cmocka_unit_test(gzip_headers_may_have_every_field),
        cmocka_unit_test(zstd_stops_early_unless_that_skips_a_check),
        cmocka_unit_test(skipped_steps_are_not_undone),
        cmocka_unit_test(text_becomes_padded_with_nul),
        cmocka_unit_test(unsized_chunks_stop_at_their_limit),
        cmocka_unit_test(each_allocation_may_fail),
        cmocka_unit_test(encoders_round_trip),
        cmocka_unit_test(different_chains_hash_differently),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    slab_buf_release(&got);
    return failed;
}
