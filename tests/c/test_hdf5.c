/* The HDF5 parser under failing allocations and damage. Values are compared with h5py's and
 * netCDF4's in the Python tests. */
#include "check.h"
#include "hdf5_file.h"

#include "base/checked.h"
#include "base/mem.h"
#include "format/hdf5/chunks.h"
#include "format/hdf5/hdf5.h"

static const struct sample {
    const char *path;
    hdf5_tally tally;
} samples[] = {
    {TESTS_DIR "/fuzz/inputs/hdf5/dense.h5", {10, 10, 0}},
    {TESTS_DIR "/fuzz/inputs/hdf5/earliest.h5", {5, 27, 8}},
    {TESTS_DIR "/fuzz/inputs/hdf5/indexes.h5", {6, 159, 0}},
    {TESTS_DIR "/fuzz/inputs/hdf5/netcdf.nc", {3, 4, 4}},
    {TESTS_DIR "/fuzz/inputs/hdf5/shared.h5", {5, 27, 8}},
};

static slab_io io;

static int setup(void **state)
{
    (void)state;
    return slab_stores_new(&(slab_stores_options){0}, &io.stores, NULL) != SLAB_OK;
}

static int teardown(void **state)
{
    (void)state;
    slab_stores_free(io.stores);
    return 0;
}

static slab_buf load(const char *path)
{
    slab_error err;
    slab_buf bytes = {0};
    assert_ok(slab_store_get(&io, path, SLAB_MIB, &bytes, NULL, &err));
    return bytes;
}

static slab_status parse(slab_buf bytes, size_t head_size, hdf5_tally *tally, slab_error *err)
{
    return hdf5_parse_all((const uint8_t *)bytes.data, bytes.size, head_size, tally, err);
}

static void the_head_may_end_anywhere(void **state)
{
    (void)state;
    for (size_t i = 0; i < SLAB_COUNT(samples); i++) {
        slab_buf bytes = load(samples[i].path);
        for (size_t head_size = 0; head_size < bytes.size + 61; head_size += 61) {
            slab_error err;
            hdf5_tally tally;
            assert_ok(parse(bytes, head_size, &tally, &err));
            assert_memory_equal(&tally, &samples[i].tally, sizeof tally);
        }
        slab_buf_release(&bytes);
    }
}

static void any_allocation_may_fail(void **state)
{
    (void)state;
    for (size_t i = 0; i < SLAB_COUNT(samples); i++) {
        slab_buf bytes = load(samples[i].path);
        for (int64_t count = 0, unused = false; !unused; count++) {
            slab_error err;
            hdf5_tally tally;
            slab_mem_fail_after(count);
            slab_status rc = parse(bytes, 0, &tally, &err);
            unused = slab_mem_fail_after(-1);
            assert_int_equal(rc, unused ? SLAB_OK : SLAB_ERR_MEMORY);
        }
        slab_buf_release(&bytes);
    }
}

static void every_truncation_is_refused(void **state)
{
    (void)state;
    for (size_t i = 0; i < SLAB_COUNT(samples); i++) {
        slab_buf bytes = load(samples[i].path);
        for (bytes.size--; bytes.size >= 520; bytes.size--) {
            slab_error err;
            hdf5_tally tally;
            assert_fails(parse(bytes, 64, &tally, &err), SLAB_ERR_FORMAT, "truncated");
        }
        slab_buf_release(&bytes);
    }
}

static void damage_is_harmless_or_reported(void **state)
{
    (void)state;
    uint64_t seed = 5;
    for (size_t i = 0; i < SLAB_COUNT(samples); i++) {
        slab_buf bytes = load(samples[i].path);
        int refused = 0;
        for (int round = 0; round < 1000; round++) {
            slab_error err = {0};
            hdf5_tally tally;
            char *victim = &bytes.data[next_random(&seed) % bytes.size], was = *victim;
            *victim = (char)next_random(&seed);
            slab_status rc = parse(bytes, round % 2 ? 0 : bytes.size, &tally, &err);
            *victim = was;
            if (rc == SLAB_OK) continue;
            assert_true(rc == SLAB_ERR_FORMAT || rc == SLAB_ERR_UNSUPPORTED);
            assert_true(err.message[0]);
            refused++;
        }
        assert_true(refused > 50);
        slab_buf_release(&bytes);
    }
}

static void a_stored_recipe_loads_its_table(void **state)
{
    (void)state;
    slab_error err;
    slab_source source = {TESTS_DIR "/fixtures/hdf5-recipe-1.h5", NULL};
    slab_buf file = load(source.url), recipe = load(TESTS_DIR "/fixtures/hdf5-recipe-1.bin");
    slab_layout layout = {.rank = 2, .type = SLAB_DTYPE(UINT, 1), .cell = (int64_t[]){2, 2}};
    slab_part part = {.source = &source, .layout = &layout, .extent = (int64_t[]){3, 4}};
    part.map = (slab_map){.loader_args = (uint8_t *)recipe.data, .loader_args_size = recipe.size};
    slab_entry *entries;
    size_t count;
    assert_ok(slab_hdf5_table(&io, &part, &entries, &count, &err));
    assert_int_equal(count, 1);
    assert_int_equal(entries[0].cell, 3);
    assert_int_equal(entries[0].length, 4);
    assert_memory_equal(file.data + entries[0].offset, "\5\6\0\0", 4);
    slab_free(entries);

    /* Recipes come from pickles and index files, and are not trusted. */
    for (size_t at = 0; at < recipe.size * 8; at++) {
        char *byte = &recipe.data[at / 8], was = *byte;
        *byte = (char)(was ^ 1 << at % 8);
        slab_status rc = slab_hdf5_table(&io, &part, &entries, &count, &err);
        *byte = was;
        assert_true(rc == SLAB_OK || rc == SLAB_ERR_FORMAT);
        if (rc == SLAB_OK) slab_free(entries);
    }
    while (part.map.loader_args_size-- > 0) {
        assert_fails(slab_hdf5_table(&io, &part, &entries, &count, &err), SLAB_ERR_FORMAT,
                     "damaged");
    }
    slab_buf_release(&recipe);
    slab_buf_release(&file);
}

static void too_many_chunks_are_refused(void **state)
{
    (void)state;
    slab_error err;
    slab_arena arena = {0};
    slab_source source = {samples[0].path, NULL};
    slab_layout layout = {.rank = 1, .type = SLAB_DTYPE(UINT, 1), .cell = (int64_t[]){1}};
    slab_part part = {
        .source = &source, .layout = &layout, .extent = (int64_t[]){H5_MAX_CHUNKS + 1}};
    h5_file file = {.err = &err, .geometry = {.address_size = 8, .length_size = 8}};
    h5_index index = {H5_INDEX_IMPLICIT, .chunk_size = 1, .limit = (uint64_t[]){H5_MAX_CHUNKS + 1}};
    assert_ok(slab_h5_defer_table(&file, &index, &arena, &part));
    slab_entry *entries;
    size_t count;
    assert_fails(slab_hdf5_table(&io, &part, &entries, &count, &err), SLAB_ERR_FORMAT,
                 "limit of 100000000 chunks");
    slab_arena_release(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_head_may_end_anywhere),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(every_truncation_is_refused),
        cmocka_unit_test(damage_is_harmless_or_reported),
        cmocka_unit_test(a_stored_recipe_loads_its_table),
        cmocka_unit_test(too_many_chunks_are_refused),
    };
    return cmocka_run_group_tests(tests, setup, teardown);
}
