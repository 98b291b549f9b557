/* Fails each request to the disk, and each allocation, in turn through opening and reading each
 * kind of source, and through each kind of job. Each attempt must give the right values or an
 * error, and leave nothing behind. */
#undef _FORTIFY_SOURCE /* it would replace the calls that are defined here */
#include "check.h"

#include "api/handles.h"
#include "base/checked.h"
#include "base/mem.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic int64_t countdown = -1;

static bool fail_request_after(int64_t count)
{
    return atomic_exchange(&countdown, count) >= 0;
}

static bool refused(void)
{
    bool now = atomic_load(&countdown) >= 0 && atomic_fetch_sub(&countdown, 1) == 0;
    if (now) errno = EIO;
    return now;
}

/* The library is linked statically, so its calls come here. Syncing is only pretended.
 * NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

int open(const char *path, int flags, ...)
{
    return refused() ? -1 : (int)syscall(SYS_openat, AT_FDCWD, path, flags, 0600);
}

ssize_t pread(int fd, void *out, size_t size, off_t offset)
{
    return refused() ? -1 : syscall(SYS_pread64, fd, out, size, offset);
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    return refused() ? -1 : syscall(SYS_pwrite64, fd, data, size, offset);
}

ssize_t write(int fd, const void *data, size_t size)
{
    return refused() ? -1 : syscall(SYS_write, fd, data, size);
}

int mkdir(const char *path, mode_t mode)
{
    return refused() ? -1 : (int)syscall(SYS_mkdirat, AT_FDCWD, path, mode);
}

int rename(const char *from, const char *to)
{
    return refused() ? -1 : (int)syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0);
}

#define PRETEND(sync)                                                                              \
    int sync(int fd)                                                                               \
    {                                                                                              \
        (void)fd;                                                                                  \
        return refused() ? -1 : 0;                                                                 \
    }
PRETEND(fsync)
PRETEND(fdatasync)
PRETEND(syncfs)

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static int count_descriptors(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (folder && readdir(folder)) count++;
    if (folder) closedir(folder);
    return count;
}

/* Adds the hash of each array's values to `sum`, so their order does not matter. */
static slab_status sum_values(const slab_engine *engine, const slab_dataset *dataset, uint64_t *sum,
                              slab_error *err)
{
    const slab_manifest *manifest = dataset->manifest;
    for (const slab_var *var = manifest->vars; var < manifest->vars + manifest->var_count; var++) {
        void *values;
        int64_t count;
        assert_true(slab_product(var->shape, var->rank, 1, &count));
        SLAB_TRY(slab_engine_read_all(engine, manifest, var, false, (slab_dtype){0}, &values, err));
        slab_string *strings = slab_dtype_is_variable(var->type) ? values : NULL;
        for (int64_t i = 0; strings && i < count; i++)
            *sum += slab_hash_of(strings[i].data, strings[i].size).low;
        if (!strings) *sum += slab_hash_of(values, (size_t)count * var->type.size).low;
        slab_strings_free(strings, (size_t)count);
        slab_free(values);
    }
    return SLAB_OK;
}

/* What a job has to work with. It adds what it makes to `sum`. */
typedef struct job_state {
    slab_context *context;
    const slab_engine *engine;
    slab_dataset *dataset;
    const char *target; /* a name that is free */
    uint64_t *sum;
} job_state;

typedef slab_status job_fn(const job_state *job, slab_error *err);

static slab_status rechunk(const job_state *job, slab_error *err)
{
    slab_rechunk_options options = SLAB_RECHUNK_OPTIONS_INIT;
    options.compressor = "none";
    return slab_rechunk(job->dataset, job->target, &options, err);
}

static slab_status sum_stored(const job_state *job, const char *path, slab_error *err)
{
    slab_dataset *stored = NULL;
    slab_status rc = slab_open(job->context, &path, 1, NULL, &stored, err);
    if (rc == SLAB_OK) rc = sum_values(job->engine, stored, job->sum, err);
    slab_dataset_close(stored);
    return rc;
}

static slab_status append(const job_state *job, slab_error *err)
{
    slab_rechunk_options options = SLAB_RECHUNK_OPTIONS_INIT;
    options.compressor = "none";
    options.append = "time";
    options.isel = (const char *[]){"time=:4"};
    options.isel_count = 1;
    SLAB_TRY(slab_rechunk(job->dataset, job->target, &options, err));
    options.isel_count = 0;
    SLAB_TRY(slab_rechunk(job->dataset, job->target, &options, err));
    return sum_stored(job, job->target, err);
}

static slab_status reduce(const job_state *job, slab_error *err)
{
    slab_statistics_options options;
    slab_statistics_options_init(&options, sizeof options);
    options.statistics = (const char *[]){"mean", "std", "quantile"};
    options.statistic_count = 3;
    options.dims = (const char *[]){"time"};
    options.dim_count = options.q_count = 1;
    options.q = (double[]){0.9};
    options.resample = "MS";
    slab_dataset *results;
    SLAB_TRY(slab_statistics(job->dataset, &options, &results, err));
    slab_status rc = sum_values(job->engine, results, job->sum, err);
    slab_dataset_close(results);
    return rc;
}

static slab_status extract_as(const job_state *job, const char *extension, char path[PATH_MAX],
                              slab_error *err)
{
    static const char stations[] = "name,lat,lon\nA,41.6,7.1\nB,41.9,7.9\n";
    slab_selector selector;
    slab_selector_init(&selector, sizeof selector);
    selector.points_csv = stations;
    selector.points_csv_size = sizeof stations - 1;
    selector.sel = (const char *[]){"time=1990-01"};
    selector.sel_count = 1;
    slab_extract_options options;
    slab_extract_options_init(&options, sizeof options);
    options.selector = &selector;
    snprintf(path, PATH_MAX, "%s.%s", job->target, extension);
    slab_status rc = slab_extract(job->dataset, path, &options, err);
    return access(path, F_OK) == 0 ? SLAB_OK : rc; /* if it is there it must be whole */
}

static slab_status extract_csv(const job_state *job, slab_error *err)
{
    char path[PATH_MAX], text[4096];
    SLAB_TRY(extract_as(job, "csv", path, err));
    FILE *file = fopen(path, "re");
    assert_non_null(file);
    *job->sum += slab_hash_of(text, fread(text, 1, sizeof text, file)).low;
    fclose(file);
    return SLAB_OK;
}

static slab_status extract_netcdf(const job_state *job, slab_error *err)
{
    char path[PATH_MAX];
    SLAB_TRY(extract_as(job, "nc", path, err));
    return sum_stored(job, path, err);
}

static slab_status save_index(const job_state *job, slab_error *err)
{
    SLAB_TRY(slab_dataset_save(job->dataset, job->target, err));
    return sum_stored(job, job->target, err);
}

static slab_status save_references(const job_state *job, slab_error *err)
{
    SLAB_TRY(slab_dataset_save_references(job->dataset, job->target, err));
    return sum_stored(job, job->target, err);
}

/* A file that cannot be read is listed as such, so only its name is sure to be there. */
static slab_status survey(const job_state *job, slab_error *err)
{
    char *report;
    SLAB_TRY(slab_survey(job->context, (const char *[]){TESTS_DIR "/cases/uneven-file-lengths"}, 1,
                         true, &report, err));
    assert_non_null(strstr(report, ".nc"));
    slab_free(report);
    return SLAB_OK;
}

static slab_status sum_series(const job_state *job, slab_context *context, slab_error *err)
{
    const char *source = TESTS_DIR "/fixtures/sources/maps.zarr";
    slab_dataset *dataset;
    SLAB_TRY(slab_open(context, &source, 1, NULL, &dataset, err));
    int32_t series[8];
    slab_request request = SLAB_REQUEST_INIT;
    request.array = slab_dataset_array(dataset, 0);
    request.index = (slab_index[]){{0, 1, 8, NULL, false}, {17, 1, 1, NULL, false}};
    request.out = series;
    request.out_size = sizeof series;
    slab_status rc = SLAB_OK;
    for (int pass = 0; pass < 3 && rc == SLAB_OK; pass++)
        if ((rc = slab_read(&request, 1, err)) == SLAB_OK)
            *job->sum += slab_hash_of(series, sizeof series).low;
    slab_dataset_close(dataset);
    return rc;
}

static slab_status read_through_directory(const job_state *job, slab_error *err)
{
    slab_context_options settings = SLAB_CONTEXT_OPTIONS_INIT;
    settings.threads = 1;
    settings.cache = 0;
    settings.cache_dir = job->target;
    slab_context *context;
    SLAB_TRY(slab_context_new(&settings, &context, err));
    slab_status rc = sum_series(job, context, err);
    slab_context_close(context);
    return rc;
}

/* Opens and reads `source`, and does a job with it unless that is NULL. */
static slab_status attempt(const char *source, job_fn *work, const char *target, uint64_t *sum,
                           slab_error *err)
{
    slab_context_options settings = SLAB_CONTEXT_OPTIONS_INIT;
    settings.memory = 40000000;
    settings.threads = 1;
    slab_context *context;
    slab_dataset *dataset = NULL;
    const slab_engine *engine;
    *sum = 0;
    SLAB_TRY(slab_context_new(&settings, &context, err));
    assert_int_equal(slab_context_engine(context, &engine, err), SLAB_OK);
    slab_status rc = slab_open(context, &source, 1, NULL, &dataset, err);
    if (rc == SLAB_OK) rc = sum_values(engine, dataset, sum, err);
    if (rc == SLAB_OK && work) rc = work(&(job_state){context, engine, dataset, target, sum}, err);
    slab_dataset_close(dataset);
    /* Nothing stays reserved: the whole budget can be had. */
    assert_int_equal(slab_budget_reserve(engine->budget, settings.memory, NULL), SLAB_OK);
    slab_budget_release(engine->budget, settings.memory);
    assert_int_equal(slab_budget_used(engine->budget), 0);
    slab_context_close(context);
    return rc;
}

static void name_target(const char *dir, char target[PATH_MAX])
{
    static int targets;
    snprintf(target, PATH_MAX, "%s/%d", dir, targets++);
}

static void fail_each(const char *dir, const char *name, bool (*fail_after)(int64_t), job_fn *work)
{
    slab_error err;
    char source[PATH_MAX], target[PATH_MAX];
    snprintf(source, sizeof source, TESTS_DIR "/cases/%s", name);
    uint64_t wanted, got;
    name_target(dir, target);
    assert_ok(attempt(source, work, target, &wanted, &err));
    int descriptors = count_descriptors(), failures = 0;
    for (int64_t count = 0, spared = false; !spared; count++) {
        name_target(dir, target);
        fail_after(count);
        slab_status rc = attempt(source, work, target, &got, &err);
        spared = fail_after(-1);
        assert_int_equal(count_descriptors(), descriptors);
        if (rc == SLAB_OK) {
            assert_int_equal(got, wanted);
        } else {
            failures++;
            bool memory = fail_after == slab_mem_fail_after;
            assert_fails(rc, memory ? SLAB_ERR_MEMORY : SLAB_ERR_STORE,
                         memory ? "" : "Input/output");
        }
        if (work != rechunk) continue;
        /* The target is right or does not open, and the same call finishes it. */
        if (rc != SLAB_OK && attempt(target, NULL, NULL, &got, &err) != SLAB_OK) {
            assert_ok(attempt(source, rechunk, target, &got, &err));
            rc = SLAB_OK;
        }
        if (rc == SLAB_OK) assert_ok(attempt(target, NULL, NULL, &got, &err));
        assert_int_equal(got, wanted);
        assert_int_equal(remove_tree(target), 0);
    }
    assert_true(failures > 2);
}

static const char *const sources[] = {
    "packing-differs-per-file/*.nc",
    "zarr3-zero-is-not-missing/daily.zarr",
    "time-epoch-differs-per-file/*.nc",
    "string-and-scalar-coordinates/*.nc",
    "netcdf3-padded-unsigned-records/records.nc",
    "references-inline-and-templated/refs.json",
    "zarr2-nested-keys-and-nan-attributes/cube.zarr",
    "../fixtures/sources/forecast/*.grib2",
    "../fixtures/sources/icechunk-1",
    "../fixtures/sources/icechunk-2",
    "../fixtures/sources/maps.zarr.zip",
    "../fixtures/sources/filters.h5.gz",
};

static const char series[] = "time-epoch-differs-per-file/*.nc";
static job_fn *const jobs[] = {
    reduce, extract_csv, extract_netcdf, save_index, survey, read_through_directory, append};

static void fail_each_in_jobs(const char *dir, bool (*fail_after)(int64_t))
{
    for (size_t i = 0; i < SLAB_COUNT(jobs); i++) fail_each(dir, series, fail_after, jobs[i]);
    fail_each(dir, "netcdf3-padded-unsigned-records/records.nc", fail_after, save_references);
}

static void each_request_may_fail(void **state)
{
    for (size_t i = 0; i < SLAB_COUNT(sources); i++)
        fail_each(*state, sources[i], fail_request_after, i < 2 ? rechunk : NULL);
    fail_each_in_jobs(*state, fail_request_after);
}

static void each_allocation_may_fail(void **state)
{
    for (size_t i = 0; i < SLAB_COUNT(sources); i++)
        fail_each(*state, sources[i], slab_mem_fail_after, i == 1 ? rechunk : NULL);
    fail_each_in_jobs(*state, slab_mem_fail_after);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_request_may_fail),
                                       cmocka_unit_test(each_allocation_may_fail)};
    return cmocka_run_group_tests(tests, memory_dir_setup, temp_dir_teardown);
}
