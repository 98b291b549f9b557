/* Reading through the public API: conversions, futures, threads, and failing every allocation. */
#include "check.h"

#include "api/handles.h"
#include "base/mem.h"
#include "codec/encode.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { STEPS = 5, ROWS = 300, COLUMNS = 500, PLANE = ROWS * COLUMNS, ABSENT_STEP = 3, FILL = -7 };

static const char *const names[] = {"none", "blosc-lz4", "zstd"};

static int16_t value_at(int64_t step, int64_t index)
{
    return (int16_t)(step == ABSENT_STEP ? FILL : (step * 31 + index) % 1999);
}

static void write_array(const char *dir, const char *name, const char *compressor)
{
    char path[64], text[512];
    slab_error err;
    snprintf(path, sizeof path, "%s/.zarray", name);
    int size = snprintf(text, sizeof text,
                        "{\"zarr_format\":2,\"shape\":[%d,%d,%d],\"chunks\":[1,%d,%d],"
                        "\"dtype\":\"<i2\",\"order\":\"C\",\"fill_value\":%d,\"filters\":null,"
                        "\"compressor\":%s}",
                        STEPS, ROWS, COLUMNS, ROWS, COLUMNS, FILL, compressor);
    write_file(dir, path, text, (size_t)size);
    snprintf(path, sizeof path, "%s/.zattrs", name);
    write_file(dir, path, "{\"scale_factor\":0.5}", 20);
    slab_compressor how;
    assert_ok(slab_compressor_parse(name, &how, &err));
    static int16_t plain[PLANE];
    uint8_t *packed = malloc(slab_encode_bound(how, sizeof plain));
    for (int step = 0; step < STEPS; step++) {
        size_t length;
        for (int i = 0; i < PLANE; i++) plain[i] = value_at(step, i);
        assert_ok(slab_encode(how, (uint8_t *)plain, sizeof plain, 2, packed, &length, &err));
        snprintf(path, sizeof path, "%s/%d.0.0", name, step);
        if (step != ABSENT_STEP) write_file(dir, path, packed, length);
    }
    free(packed);
}

static int make_store(void **state)
{
    if (temp_dir_setup(state) != 0) return -1;
    write_file(*state, ".zgroup", "{\"zarr_format\":2}", 17);
    write_array(*state, names[0], "null");
    write_array(*state, names[1], "{\"id\":\"blosc\"}");
    write_array(*state, names[2], "{\"id\":\"zstd\"}");
    return 0;
}

static slab_status open_store(const char *dir, int64_t cache, slab_dataset **out, slab_error *err)
{
    slab_context_options options = SLAB_CONTEXT_OPTIONS_INIT;
    options.memory = 5000000;
    options.threads = 3;
    options.cache = cache;
    slab_context *context;
    *out = NULL;
    SLAB_TRY(slab_context_new(&options, &context, err));
    slab_status rc = slab_open(context, &dir, 1, NULL, out, err);
    slab_context_close(context);
    return rc;
}

static slab_request request_for(slab_dataset *dataset, const char *name, const slab_index *index,
                                void *out, size_t size)
{
    slab_request request = SLAB_REQUEST_INIT;
    if (slab_dataset_find(dataset, name, &request.array, NULL) != SLAB_OK) abort();
    request.index = index;
    request.out = out;
    request.out_size = size;
    return request;
}

/* Reads every other row, backwards, of three random steps. A wrong value is SLAB_ERR_COMBINE. */
static slab_status sample(slab_dataset *dataset, uint64_t *seed, slab_error *err)
{
    enum { TAKEN = 40 };
    int16_t out[3][TAKEN][COLUMNS];
    int64_t steps[3], last = 2 * TAKEN + (int64_t)(next_random(seed) % (ROWS - 2 * TAKEN));
    for (int i = 0; i < 3; i++) steps[i] = (int64_t)(next_random(seed) % STEPS);
    slab_index index[] = {{.count = 3, .list = steps},
                          {.start = last, .step = -2, .count = TAKEN},
                          {.step = 1, .count = COLUMNS}};
    slab_request request =
        request_for(dataset, names[next_random(seed) % 3], index, out, sizeof out);
    if (next_random(seed) % 2) {
        SLAB_TRY(slab_read(&request, 1, err));
    } else {
        slab_future *future;
        SLAB_TRY(slab_submit(&request, 1, NULL, NULL, &future, err));
        slab_status rc = slab_future_wait(future, err);
        slab_future_close(future);
        SLAB_TRY(rc);
    }
    for (int i = 0; i < 3 * TAKEN * COLUMNS; i += 7) {
        int step = i / COLUMNS / TAKEN, row = i / COLUMNS % TAKEN, column = i % COLUMNS;
        if (out[step][row][column] != value_at(steps[step], (last - 2 * row) * COLUMNS + column))
            return slab_fail(err, SLAB_ERR_COMBINE, "a wrong value");
    }
    return SLAB_OK;
}

typedef struct reader {
    pthread_t thread;
    slab_dataset *dataset;
    uint64_t seed;
    slab_status rc;
    slab_error err;
} reader;

static void *keep_sampling(void *arg)
{
    reader *self = arg;
    for (int i = 0; i < 15 && self->rc == SLAB_OK; i++)
        self->rc = sample(self->dataset, &self->seed, &self->err);
    return NULL;
}

static void threads_share_a_dataset(void **state)
{
    slab_error err;
    for (int64_t cache = -1; cache <= 0; cache++) {
        slab_dataset *dataset;
        assert_ok(open_store(*state, cache, &dataset, &err));
        reader readers[16];
        for (uint64_t i = 0; i < 16; i++) {
            readers[i] = (reader){.dataset = dataset, .seed = i};
            pthread_create(&readers[i].thread, NULL, keep_sampling, &readers[i]);
        }
        for (int i = 0; i < 16; i++) pthread_join(readers[i].thread, NULL);
        for (int i = 0; i < 16; i++) {
            err = readers[i].err;
            assert_ok(readers[i].rc);
        }
        slab_dataset_close(dataset);
    }
}

static void points_are_decoded_and_normalised(void **state)
{
    slab_error err;
    slab_dataset *dataset;
    assert_ok(open_store(*state, 0, &dataset, &err));
    const int64_t steps[] = {4, ABSENT_STEP, -5}, columns[] = {499, 0, 17}, shape[] = {1, 2, 1};
    const double mean[] = {10, 20}, std[] = {2, 4};
    slab_index index[] = {{.count = 3, .list = steps, .pointwise = true},
                          {.start = 8, .step = 200, .count = 2},
                          {.count = 3, .list = columns, .pointwise = true}};
    float out[3][2];
    slab_request request = request_for(dataset, names[1], index, out, sizeof out);
    request.decode = true;
    request.dtype = SLAB_DTYPE(FLOAT, 4);
    request.mean = mean, request.std = std, request.norm_shape = shape;
    assert_ok(slab_read(&request, 1, &err));
    for (int row = 0; row < 2; row++) {
        int start = (8 + 200 * row) * COLUMNS;
        assert_true(out[0][row] == (value_at(4, start + 499) * 0.5 - mean[row]) / std[row]);
        assert_true(isnan(out[1][row]));
        assert_true(out[2][row] == (value_at(0, start + 17) * 0.5 - mean[row]) / std[row]);
    }
    request.out_size--;
    assert_fails(slab_read(&request, 1, &err), SLAB_ERR_ARGUMENT, "needs 24 bytes");
    index[1].step = 292;
    assert_fails(slab_read(&request, 1, &err), SLAB_ERR_INDEX, "index 300 is out of bounds");
    slab_dataset_close(dataset);
}

static void note_done(void *arg, const slab_error *outcome)
{
    *(int *)arg += 1 + (int)outcome->code;
}

static void a_future_outlives_its_dataset_and_context(void **state)
{
    static int16_t out[STEPS][PLANE];
    slab_error err;
    for (int cancel = 0; cancel < 2; cancel++) {
        slab_dataset *dataset;
        slab_future *future;
        int calls = 0;
        assert_ok(open_store(*state, -1, &dataset, &err));
        slab_request request = request_for(dataset, names[2], NULL, out, sizeof out);
        assert_ok(slab_submit(&request, 1, note_done, &calls, &future, &err));
        slab_dataset_close(dataset);
        if (cancel) slab_future_cancel(future);
        slab_status rc = slab_future_wait(future, &err);
        slab_future_close(future);
        assert_true(rc == SLAB_OK || (cancel && rc == SLAB_ERR_CANCELLED));
        assert_int_equal(calls, 1 + rc);
        assert_int_equal(out[4][PLANE - 1], value_at(4, PLANE - 1));
    }
}

static void every_allocation_may_fail(void **state)
{
    bool spared = false;
    for (int64_t count = 0; !spared; count++) {
        slab_error err;
        slab_dataset *dataset;
        uint64_t seed = 1;
        slab_mem_fail_after(count);
        slab_status rc = open_store(*state, count % 2 - 1, &dataset, &err);
        for (int i = 0; i < 6 && rc == SLAB_OK; i++) rc = sample(dataset, &seed, &err);
        spared = slab_mem_fail_after(-1);
        if (spared || rc != SLAB_ERR_MEMORY) assert_ok(rc);
        const slab_engine *engine;
        if (!dataset) continue;
        /* Nothing stays reserved: the whole budget can be had. */
        assert_ok(slab_context_engine(dataset->context, &engine, &err));
        assert_ok(slab_budget_reserve(engine->budget, slab_budget_limit(engine->budget), &err));
        slab_budget_release(engine->budget, slab_budget_limit(engine->budget));
        assert_int_equal(slab_budget_used(engine->budget), 0);
        slab_dataset_close(dataset);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_share_a_dataset),
        cmocka_unit_test(points_are_decoded_and_normalised),
        cmocka_unit_test(a_future_outlives_its_dataset_and_context),
        cmocka_unit_test(every_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, make_store, temp_dir_teardown);
}
