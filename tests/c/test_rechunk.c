/* The rechunker through its C interface, its journal, and its parts against plain references. */
#include "check.h"

#include "api/handles.h"
#include "base/checked.h"
#include "base/mem.h"
#include "codec/blosc_encode.h"
#include "rechunk/target/journal.h"

#include <blosc.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 640, COLUMNS = 1500, ROWS_IN_CHUNK = 40 };

static uint32_t value_at(size_t index)
{
    return (uint32_t)index + 1;
}

/* Its rows are compressed together, so reading a column costs as much as reading everything. */
static slab_dataset *open_source(const char *dir, slab_context **context)
{
    static const char array[] =
        "{\"zarr_format\": 2, \"shape\": [640, 1500], \"chunks\": [40, 1500],"
        "\"dtype\": \"<u4\", \"fill_value\": 0, \"order\": \"C\","
        "\"filters\": null, \"compressor\": {\"id\": \"zstd\"}}";
    static const char attrs[] = "{\"_ARRAY_DIMENSIONS\": [\"y\", \"x\"], \"units\": \"K\"}";
    static uint32_t chunk[ROWS_IN_CHUNK * COLUMNS];
    static uint8_t encoded[2 * sizeof chunk];
    char path[PATH_MAX];
    slab_error err;
    write_file(dir, "in/.zgroup", "{\"zarr_format\": 2}", 18);
    write_file(dir, "in/a/.zarray", array, sizeof array - 1);
    write_file(dir, "in/a/.zattrs", attrs, sizeof attrs - 1);
    for (size_t number = 0, size; number < ROWS / ROWS_IN_CHUNK; number++) {
        for (size_t i = 0; i < SLAB_COUNT(chunk); i++)
            chunk[i] = value_at(number * SLAB_COUNT(chunk) + i);
        assert_ok(slab_encode((slab_compressor){SLAB_COMPRESS_ZSTD, -7}, (uint8_t *)chunk,
                              sizeof chunk, 4, encoded, &size, &err));
        snprintf(path, sizeof path, "in/a/%zu.0", number);
        write_file(dir, path, encoded, size);
    }
    slab_context_options options = SLAB_CONTEXT_OPTIONS_INIT;
    options.memory = 2600000;
    options.threads = 1;
    options.cache = 0;
    assert_ok(slab_context_new(&options, context, &err));
    snprintf(path, sizeof path, "%s/in", dir);
    slab_dataset *dataset;
    assert_ok(slab_open(*context, &(const char *){path}, 1, NULL, &dataset, &err));
    return dataset;
}

static void check_target(const char *target, size_t rows)
{
    slab_error err;
    slab_context *context;
    slab_dataset *dataset;
    slab_request request = SLAB_REQUEST_INIT;
    assert_ok(slab_context_new(NULL, &context, &err));
    assert_ok(slab_open(context, &target, 1, NULL, &dataset, &err));
    assert_ok(slab_dataset_find(dataset, "a", &request.array, &err));
    assert_int_equal(slab_array_describe(request.array)->shape[0], rows);
    uint32_t *values = request.out = malloc(request.out_size = rows * COLUMNS * 4);
    assert_ok(slab_read(&request, 1, &err));
    size_t wrong = 0;
    for (size_t i = 0; i < rows * COLUMNS; i++) wrong += values[i] != value_at(i);
    assert_int_equal(wrong, 0);
    free(values);
    slab_dataset_close(dataset);
    slab_context_close(context);
}

static void check_budget_is_free(slab_context *context)
{
    slab_error err;
    const slab_engine *engine;
    assert_ok(slab_context_engine(context, &engine, &err));
    uint64_t all = slab_budget_limit(engine->budget);
    assert_ok(slab_budget_reserve(engine->budget, all, &err));
    slab_budget_release(engine->budget, all);
    assert_int_equal(slab_budget_used(engine->budget), 0);
}

/* Each attempt goes on from where the last one failed, so this fails every allocation of resuming
 * too. Set HYPERSLAB_TEST_AFRESH to fail each allocation of a whole run instead, which is slow. */
static void survive_failures(const char *dir, slab_rechunk_options options, const char *method,
                             size_t rows)
{
    slab_error err;
    slab_context *context;
    slab_dataset *dataset = open_source(dir, &context);
    char target[PATH_MAX];
    snprintf(target, sizeof target, "%s/out", dir);
    slab_rechunker *rechunker;
    assert_ok(slab_rechunker_new(dataset, target, &options, &rechunker, &err));
    assert_string_equal(slab_rechunker_array(rechunker, 0)->method, method);
    slab_rechunker_close(rechunker);

    const slab_engine *engine;
    assert_ok(slab_context_engine(context, &engine, &err));
    int64_t count = 0;
    for (bool unused = false; !unused; count++) {
        if (getenv("HYPERSLAB_TEST_AFRESH"))
            assert_ok(slab_store_remove_tree(&(slab_io){engine->stores, NULL}, target, &err));
        slab_mem_fail_after(count);
        slab_status rc = slab_rechunk(dataset, target, &options, &err);
        unused = slab_mem_fail_after(-1);
        if (rc != SLAB_OK || unused) assert_fails(rc, unused ? SLAB_OK : SLAB_ERR_MEMORY, "");
        check_budget_is_free(context);
        if (rc == SLAB_OK) check_target(target, rows);
    }
    assert_true(count > 50);
    slab_dataset_close(dataset);
    slab_context_close(context);
}

static void failed_allocations_with_scratch(void **state)
{
    slab_rechunk_options options = SLAB_RECHUNK_OPTIONS_INIT;
    options.chunks = (slab_dim_size[]){{"y", -1}, {"x", 50}};
    options.chunk_count = 2;
    options.compressor = "none";
    survive_failures(*state, options, "scratch", ROWS);
}

static void failed_allocations_when_appending(void **state)
{
    slab_rechunk_options options = SLAB_RECHUNK_OPTIONS_INIT;
    options.chunks = (slab_dim_size[]){{"y", -1}, {"x", 750}};
    options.chunk_count = 2;
    options.compressor = "blosc-lz4";
    options.zarr_format = 2;
    survive_failures(*state, options, "append", ROWS);
}

static void failed_allocations_with_shards(void **state)
{
    slab_rechunk_options options = SLAB_RECHUNK_OPTIONS_INIT;
    options.chunks = (slab_dim_size[]){{"y", 4}, {"x", 400}};
    options.chunk_count = 2;
    options.shards = &(slab_dim_size){"x", -1};
    options.shard_count = 1;
    options.isel = &(const char *){"y=0:7"};
    options.isel_count = 1;
    options.compressor = "zstd";
    survive_failures(*state, options, "direct", 7);
}

static bool cancel_halfway(void *arg, uint64_t done, uint64_t total)
{
    *(uint64_t *)arg = done;
    return done >= total / 2;
}

static void steps_come_in_order(void **state)
{
    slab_error err;
    slab_context *context;
    slab_dataset *dataset = open_source(*state, &context);
    char target[PATH_MAX];
    snprintf(target, sizeof target, "%s/out", (char *)*state);
    uint64_t done = 0, *tasks;
    slab_rechunk_options options = SLAB_RECHUNK_OPTIONS_INIT;
    options.chunks = (slab_dim_size[]){{"y", -1}, {"x", 50}};
    options.chunk_count = 2;
    options.compressor = "none";
    options.workers = 2;
    slab_rechunker *owner, *worker;
    assert_ok(slab_rechunker_new(dataset, target, &options, &worker, &err));
    options.progress = cancel_halfway;
    options.progress_arg = &done;
    assert_ok(slab_rechunker_new(dataset, target, &options, &owner, &err));
    assert_fails(slab_rechunker_finish(owner, &err), SLAB_ERR_ARGUMENT, "not been begun");
    assert_ok(slab_rechunker_begin(owner, &err));
    assert_ok(slab_rechunker_attach(worker, &err));
    assert_fails(slab_rechunker_finish(worker, &err), SLAB_ERR_ARGUMENT, "not been begun");
    assert_fails(slab_rechunker_run(worker, 1, &(uint64_t){0}, 1, &err), SLAB_ERR_NOT_FOUND,
                 "pass 1 is not finished");
    assert_fails(slab_rechunker_run(worker, 0, &(uint64_t){999}, 1, &err), SLAB_ERR_ARGUMENT,
                 "less");
    assert_fails(slab_rechunker_finish(owner, &err), SLAB_ERR_CANCELLED, "");
    assert_int_equal(done, ROWS * COLUMNS * 4);

    size_t count;
    assert_ok(slab_rechunker_pending(worker, 1, &tasks, &count, &err));
    assert_int_equal(count, slab_rechunker_pass(worker, 1)->tasks);
    assert_ok(slab_rechunker_run(worker, 1, tasks, count, &err));
    slab_rechunker_close(owner);
    options.progress = NULL;
    assert_ok(slab_rechunk(dataset, target, &options, &err));
    check_target(target, ROWS);
    assert_fails(slab_rechunker_run(worker, 1, tasks, 1, &err), SLAB_ERR_CHANGED, "finished");
    slab_free(tasks);
    slab_rechunker_close(worker);
    slab_dataset_close(dataset);
    slab_context_close(context);
}

static size_t load_fixture(const char *name, uint8_t bytes[256])
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, TESTS_DIR "/fixtures/%s", name);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    size_t size = fread(bytes, 1, 256, file);
    fclose(file);
    return size;
}

static void version_1_journals_open_and_damage_is_noticed(void **state)
{
    (void)state;
    slab_error err;
    slab_journal_header header;
    uint8_t bytes[256];
    size_t size = load_fixture("journal-1.header", bytes);
    assert_ok(slab_journal_header_decode(bytes, size, &header, &err));
    assert_true(header.phase == SLAB_PHASE_WRITING && header.request.low == 1 &&
                header.sources.high == 4 && header.plan.low == 5 && header.run == 7);
    assert_true(header.memory == 256000000 && header.threads == 2 && header.workers == 100);
    for (size_t i = 0; i < size; bytes[i++] ^= 1) {
        assert_fails(slab_journal_header_decode(bytes, i, &header, &err), SLAB_ERR_FORMAT,
                     "damaged");
        bytes[i] ^= 1;
        assert_fails(slab_journal_header_decode(bytes, size, &header, &err), SLAB_ERR_FORMAT,
                     "damaged");
    }
    bytes[8] = SLAB_JOURNAL_VERSION + 1;
    memcpy(bytes + size - 8, &(uint64_t){slab_hash_of(bytes, size - 8).low}, 8);
    assert_fails(slab_journal_header_decode(bytes, size, &header, &err), SLAB_ERR_UNSUPPORTED,
                 "later");

    size = load_fixture("journal-1.log", bytes);
    slab_cursor log = slab_journal_log_decode(bytes, size, 7),
                other = slab_journal_log_decode(bytes, size, 8);
    assert_int_equal(slab_cursor_left(&other), 0);
    assert_int_equal(slab_cursor_left(&log), 32);
    assert_memory_equal(log.at, ((uint64_t[]){0, 11, 3, 12}), 32);
}

static void c_blosc_decodes_chunks_written_in_blocks(void **state)
{
    (void)state;
    enum { MOST = 40000 };
    static uint8_t data[MOST], spare[MOST], chunk[3 * MOST], back[MOST];
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        slab_error err;
        uint32_t item = 1U << next_random(&seed) % 4;
        uint32_t size = item * (100 + next_random(&seed) % (MOST / item - 100));
        slab_compressor compressor = {
            round % 4 ? SLAB_COMPRESS_BLOSC_LZ4 : SLAB_COMPRESS_BLOSC_ZSTD, 1 + round % 5};
        slab_blosc_shape shape = {compressor, item, size,
                                  item * (50 + next_random(&seed) % (size / item - 50))};
        for (size_t i = 0; i < size; i++)
            data[i] = (uint8_t)(i % 3 < round % 4U ? next_random(&seed) : 7);
        slab_blosc_header(&shape, chunk);
        slab_zstd_encoder zstd = {0};
        size_t blocks = (size + shape.block_size - 1) / shape.block_size;
        size_t end = SLAB_BLOSC_HEADER + 4 * blocks;
        for (size_t block = 0, length; block < blocks; block++, end += length) {
            size_t at = block * shape.block_size, plain = SLAB_MIN(shape.block_size, size - at);
            memcpy(chunk + SLAB_BLOSC_HEADER + 4 * block, &end, 4);
            assert_ok(slab_blosc_encode_block(&shape, &zstd, (uint32_t)block, data + at, spare,
                                              chunk + end, &length, &err));
            assert_true(length <= slab_blosc_block_bound(plain));
        }
        slab_zstd_encoder_release(&zstd);
        memcpy(chunk + SLAB_BLOSC_SIZE_AT, &end, 4);
        assert_int_equal(blosc_decompress_ctx(chunk, back, size, 1), size);
        assert_memory_equal(back, data, size);
    }
}

int main(void)
{
#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, temp_dir_setup, temp_dir_teardown)
    const struct CMUnitTest tests[] = {
        IN_FOLDER(failed_allocations_with_scratch),
        IN_FOLDER(failed_allocations_when_appending),
        IN_FOLDER(failed_allocations_with_shards),
        IN_FOLDER(steps_come_in_order),
        cmocka_unit_test(version_1_journals_open_and_damage_is_noticed),
        cmocka_unit_test(c_blosc_decodes_chunks_written_in_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
