/* The Zarr, NetCDF-3 and reference parsers from within: what the Python tests cannot see. */
#include "check.h"

#include "base/checked.h"
#include "base/mem.h"
#include "format/format.h"
#include "format/open.h"
#include "format/references/refs.h"
#include "formats.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#define ZARRAY(shape)                                                                              \
    "{\"zarr_format\":2,\"shape\":" shape ",\"chunks\":[1],\"dtype\":\"|u1\",\"order\":\"C\"}"
#define SHARD(shape, codecs)                                                                       \
    "{\"name\":\"sharding_indexed\",\"configuration\":{\"chunk_shape\":" shape                     \
    ",\"index_codecs\":[\"bytes\"],\"codecs\":[" codecs "]}}"
#define TURN "{\"name\":\"transpose\",\"configuration\":{\"order\":[1,0]}}"
#define NARROW "{\"name\":\"numcodecs.astype\",\"configuration\":{\"encode_dtype\":\"int8\"}}"

static slab_buf contents(const char *path)
{
    slab_buf buf = {0};
    char block[4096];
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    for (size_t got; (got = fread(block, 1, sizeof block, file));) slab_buf_add(&buf, block, got);
    fclose(file);
    return buf;
}

static slab_status parse_zarr_whole(const void *data, size_t size, size_t head_size,
                                    slab_manifest **out, slab_error *err)
{
    (void)head_size;
    return parse_zarr(data, size, out, err);
}

typedef slab_status (*parser)(const void *, size_t, size_t, slab_manifest **, slab_error *);

static void fail_each_allocation(const char *pattern, parser parse)
{
    glob_t seeds;
    assert_int_equal(glob(pattern, 0, NULL, &seeds), 0);
    for (size_t i = 0; i < seeds.gl_pathc; i++) {
        slab_buf data = contents(seeds.gl_pathv[i]);
        slab_manifest *manifest = NULL;
        slab_error err;
        for (int64_t count = 0; !manifest; count++) {
            slab_mem_fail_after(count);
            slab_status rc = parse(data.data, data.size, 8, &manifest, &err);
            if (slab_mem_fail_after(-1))
                assert_ok(rc);
            else
                assert_fails(rc, SLAB_ERR_MEMORY, "out of memory");
        }
        assert_true(manifest->var_count > 0);
        slab_manifest_release(manifest);
        slab_buf_release(&data);
    }
    globfree(&seeds);
}

static void parsers_survive_each_failed_allocation(void **state)
{
    (void)state;
    fail_each_allocation(TESTS_DIR "/fuzz/inputs/zarr/v[23]-*", parse_zarr_whole);
    fail_each_allocation(TESTS_DIR "/fuzz/inputs/netcdf3/cdf?", parse_netcdf3);
    fail_each_allocation(TESTS_DIR "/fuzz/inputs/references/v[23]-*", parse_references);
    fail_each_allocation(TESTS_DIR "/fuzz/inputs/references/gen", parse_references);
}

static void put(const char *dir, const char *name, const char *text)
{
    write_file(dir, name, text, strlen(text));
}

static void opening_survives_each_failed_allocation(void **state)
{
    put(*state, "store/.zgroup", "{\"zarr_format\":2}");
    put(*state, "store/g/.zgroup", "{\"zarr_format\":2}");
    put(*state, "store/g/a/.zarray", ZARRAY("[2]"));
    put(*state, "store/g/a/.zattrs", "{\"units\":\"K\"}");
    put(*state, "refs", "{\"g/a/.zarray\":[\"store/g/a/.zarray\"],\"g/a/0\":[\"absent\"]}");
    slab_error err;
    slab_io io = {0};
    assert_ok(slab_stores_new(&(slab_stores_options){0}, &io.stores, &err));
    const char *names[] = {"store", "refs"};
    for (size_t i = 0; i < SLAB_COUNT(names); i++) {
        char *url = slab_sprintf("%s/%s", (char *)*state, names[i]);
        slab_manifest *manifest = NULL;
        for (int64_t count = 0; !manifest; count++) {
            slab_mem_fail_after(count);
            slab_status rc = slab_format_open(&io, NULL, url, NULL, &manifest, &err);
            if (!slab_mem_fail_after(-1))
                assert_fails(rc, SLAB_ERR_MEMORY, url);
            else
                assert_ok(rc);
        }
        assert_non_null(slab_manifest_find(manifest, "g/a"));
        slab_manifest_release(manifest);
        slab_free(url);
    }
    slab_stores_free(io.stores);
}

static void references_may_be_cut_anywhere(void **state)
{
    (void)state;
    const char *text = "{\"version\":1,\"x\":-1.5e+3,\"refs\":{\"a\\/1\":[\"f\\u00e9\",10,20],\n"
                       "\"a/.zarray\":" ZARRAY("[2]") ",\"a/0\":\"\\u0000\"} , \"y\":null}\n";
    for (size_t head_size = 1; head_size <= strlen(text); head_size++) {
        slab_manifest *manifest;
        slab_error err;
        assert_ok(parse_references(text, strlen(text), head_size, &manifest, &err));
        const slab_map *map = &manifest->vars[0].parts->map;
        assert_int_equal(map->entry_count, 2);
        assert_int_equal(map->blob_size, 1);
        assert_int_equal(map->entries[1].length, 20);
        assert_string_equal(map->targets[0].url, "/data/f\xC3\xA9");
        slab_manifest_release(manifest);
        if (head_size + 2 > strlen(text)) continue;
        assert_fails(parse_references(text, head_size, 1, &manifest, &err), SLAB_ERR_FORMAT,
                     "truncated");
    }
}

static void sorting_keeps_the_last_of_each_cell(void **state)
{
    (void)state;
    enum { COUNT = 20000, CELLS = 5000 };
    static slab_entry entries[COUNT];
    uint64_t seed = 1;
    for (int shift = 0; shift <= 50; shift += 25) {
        uint64_t last[CELLS] = {0};
        size_t distinct = 0;
        for (uint32_t i = 0; i < COUNT; i++) {
            uint64_t cell = next_random(&seed) % CELLS;
            distinct += !last[cell];
            entries[i] =
                (slab_entry){.cell = cell << shift, .offset = last[cell] = i + 1, .skip = i};
        }
        assert_int_equal(slab_refs_sort(entries, COUNT), distinct);
        for (size_t i = 0; i < distinct; i++) {
            assert_true(i == 0 || entries[i - 1].cell < entries[i].cell);
            assert_int_equal(entries[i].offset, last[entries[i].cell >> shift]);
            assert_int_equal(entries[i].skip, 0);
        }
    }
}

static slab_manifest *array_with(const char *codecs)
{
    char *text = slab_sprintf(
        "{\"zarr_format\":3,\"node_type\":\"array\",\"shape\":[8,12],\"data_type\":\"int32\","
        "\"chunk_grid\":{\"name\":\"regular\",\"configuration\":{\"chunk_shape\":[8,12]}},"
        "\"chunk_key_encoding\":\"default\",\"fill_value\":0,\"codecs\":[%s]}",
        codecs);
    slab_manifest *manifest;
    slab_error err;
    assert_ok(parse_zarr(text, strlen(text), &manifest, &err));
    slab_free(text);
    return manifest;
}

static void shards_become_levels_where_they_can(void **state)
{
    (void)state;
    slab_manifest *manifest =
        array_with(TURN "," NARROW "," SHARD("[6,4]", SHARD("[3,2]", TURN ",\"bytes\"")));
    const slab_layout *layout = manifest->vars[0].parts->layout;
    assert_int_equal(layout->shard_count, 2);
    assert_memory_equal(layout->shards[0].inner, ((int64_t[]){4, 6}), 16);
    assert_memory_equal(layout->shards[1].inner, ((int64_t[]){2, 3}), 16);
    assert_memory_equal(layout->shards[1].index.order, "\1\0", 2);
    assert_null(layout->order);
    assert_int_equal(layout->chain.count, 1);
    assert_int_equal(layout->chain.steps[0].id, SLAB_CODEC_CAST);
    slab_manifest_release(manifest);

    manifest = array_with(SHARD("[4,6]", SHARD("[2,3]", "\"bytes\"") ",\"gzip\""));
    layout = manifest->vars[0].parts->layout;
    assert_int_equal(layout->shard_count, 1);
    assert_int_equal(layout->chain.count, 2);
    assert_int_equal(layout->chain.steps[0].id, SLAB_CODEC_SHARD);
    slab_manifest_release(manifest);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parsers_survive_each_failed_allocation),
        cmocka_unit_test_setup_teardown(opening_survives_each_failed_allocation, temp_dir_setup,
                                        temp_dir_teardown),
        cmocka_unit_test(references_may_be_cut_anywhere),
        cmocka_unit_test(sorting_keeps_the_last_of_each_cell),
        cmocka_unit_test(shards_become_levels_where_they_can),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
