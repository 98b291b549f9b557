/* What only C can test of opening and joining. The rules are tested in tests/python/test_join*.py.
 */
#include "check.h"
#include "sketch.h"

#include "base/mem.h"
#include "base/parallel.h"

#include <math.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>

typedef struct label {
    char text[4];
} label;

static void write_sketch(const char *dir, const char *name, const sketch_array *arrays)
{
    slab_buf json = {0};
    sketch_json(arrays, &json);
    write_file(dir, name, json.data, json.size);
    slab_buf_release(&json);
}

/* Two variables by two periods, which overlap and differ in epoch, packing and rounding. */
static void write_series(const char *dir)
{
    for (int variable = 0; variable < 2; variable++) {
        const char *name = variable ? "g/pr" : "g/tas";
        write_sketch(
            dir, variable ? "pr_b.json" : "tas_b.json",
            (sketch_array[]){SKETCH("g/time", "time", "<i4",
                                    "\"units\": \"days since 2000-01-01\",", int32_t, 0, 1),
                             SKETCH("g/run", "time", "<i4", "", int32_t, 5, 5),
                             SKETCH("g/lat", "lat", "<f8", "", double, 0.1, 0.2),
                             SKETCH("g/site", "lat", "|S4", "", label, {"ab"}, {"c"}),
                             SKETCH(name, "time", "<i2", "\"scale_factor\": 0.5,", int16_t, 2, 4),
                             {0}});
        write_sketch(
            dir, variable ? "pr_a.json" : "tas_a.json",
            (sketch_array[]){SKETCH("g/time", "time", "<f8",
                                    "\"units\": \"hours since 2000-01-02\",", double, 0, 7),
                             SKETCH("g/run", "time", "<i4", "", int32_t, 6, 6),
                             SKETCH("g/lat", "lat", "<f4", "", float, 0.1F, 0.2F),
                             SKETCH(name, "time", "<f4", "\"missing_value\": 9,", float, 3, 9),
                             {0}});
    }
}

static void assert_values(const slab_dataset *dataset, const char *name, const double wanted[3])
{
    slab_error err;
    double values[3];
    slab_request request = SLAB_REQUEST_INIT;
    assert_ok(slab_dataset_find(dataset, name, &request.array, &err));
    request.out = values;
    request.out_size = sizeof(values);
    request.decode = true;
    request.dtype = (slab_dtype){SLAB_KIND_FLOAT, 8, ""};
    assert_ok(slab_read(&request, 1, &err));
    for (int i = 0; i < 3; i++) {
        assert_true(values[i] == wanted[i] || (isnan(values[i]) && isnan(wanted[i])));
    }
}

static void any_allocation_may_fail(void **state)
{
    slab_error err;
    char patterns[2][300];
    snprintf(patterns[0], sizeof(patterns[0]), "%s/tas_*.json", (const char *)*state);
    snprintf(patterns[1], sizeof(patterns[1]), "%s/pr_*.json", (const char *)*state);
    write_series(*state);
    slab_context_options one_thread = SLAB_CONTEXT_OPTIONS_INIT;
    one_thread.threads = 1;
    slab_context *context = NULL;
    assert_ok(slab_context_new(&one_thread, &context, &err));
    slab_open_options options = SLAB_OPEN_OPTIONS_INIT;
    options.group = "/g/";
    options.overlap = "last";
    options.mask_default_fill = true;
    options.drop_variables = (const char *[]){"nothing"};
    options.drop_count = 1;
    bool unspent = false;
    for (int64_t allowed = 0; !unspent; allowed++) {
        slab_dataset *dataset = NULL;
        slab_mem_fail_after(allowed);
        slab_status rc = slab_open(context, (const char *[]){patterns[0], patterns[1]}, 2, &options,
                                   &dataset, &err);
        unspent = slab_mem_fail_after(-1);
        if (rc == SLAB_ERR_MEMORY && !unspent) continue;
        assert_ok(rc);
        assert_values(dataset, "time", (double[]){0, 24, 31});
        assert_values(dataset, "pr", (double[]){1, 3, NAN});
        assert_values(dataset, "run", (double[]){5, 6, 6});
        slab_dataset_close(dataset);
    }
    slab_context_close(context);
}

typedef struct race {
    sem_t later_failed;
    atomic_int running;
    atomic_int most;
} race;

/* Task 1 fails only after task 2 has. */
static slab_status fail_out_of_order(void *arg, size_t index, slab_error *err)
{
    race *self = arg;
    if (index == 1) {
        slab_blocking_begin();
        sem_wait(&self->later_failed);
        slab_blocking_end();
    }
    if (index == 2) sem_post(&self->later_failed);
    return index == 0 ? SLAB_OK : slab_fail(err, SLAB_ERR_FORMAT, "task %zu", index);
}

static slab_status count_running(void *arg, size_t index, slab_error *err)
{
    (void)index;
    race *self = arg;
    int running = ++self->running;
    if (running > self->most) self->most = running;
    slab_status rc = slab_sleep(0.001, err);
    self->running--;
    return rc;
}

static void the_first_failure_wins_and_the_width_holds(void **state)
{
    (void)state;
    slab_error err;
    slab_pool *pool = NULL;
    race self = {0};
    sem_init(&self.later_failed, 0, 0);
    assert_ok(slab_pool_new(8, NULL, NULL, &pool, &err));
    assert_fails(slab_parallel_bounded(pool, 100, 4, fail_out_of_order, &self, &err),
                 SLAB_ERR_FORMAT, "task 1");
    assert_string_equal(err.message, "task 1");
    assert_ok(slab_parallel_bounded(pool, 60, 3, count_running, &self, &err));
    assert_in_range(self.most, 1, 3);
    slab_pool_free(pool);
    sem_destroy(&self.later_failed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(any_allocation_may_fail, temp_dir_setup, temp_dir_teardown),
        cmocka_unit_test(the_first_failure_wins_and_the_width_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
