/* Fails each request to the disk, and each allocation, in turn through an open, a read and a
 * rechunk. Each attempt must give the right values or an error, and leave nothing behind. */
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

/* Opens and reads `source`, and unless `target` is NULL rechunks it. */
static slab_status attempt(const char *source, const char *target, uint64_t *sum, slab_error *err)
{
    slab_context_options settings = SLAB_CONTEXT_OPTIONS_INIT;
    settings.memory = 40000000;
    settings.threads = 1;
    slab_rechunk_options options = SLAB_RECHUNK_OPTIONS_INIT;
    options.compressor = "none";
    slab_context *context;
    slab_dataset *dataset = NULL;
    const slab_engine *engine;
    *sum = 0;
    SLAB_TRY(slab_context_new(&settings, &context, err));
    assert_int_equal(slab_context_engine(context, &engine, err), SLAB_OK);
    slab_status rc = slab_open(context, &source, 1, NULL, &dataset, err);
    if (rc == SLAB_OK) rc = sum_values(engine, dataset, sum, err);
    if (rc == SLAB_OK && target) rc = slab_rechunk(dataset, target, &options, err);
    slab_dataset_close(dataset);
    /* Nothing stays reserved: the whole budget can be had. */
    assert_int_equal(slab_budget_reserve(engine->budget, settings.memory, NULL), SLAB_OK);
    slab_budget_release(engine->budget, settings.memory);
    assert_int_equal(slab_budget_used(engine->budget), 0);
    slab_context_close(context);
    return rc;
}

static void fail_each(const char *dir, const char *name, bool (*fail_after)(int64_t), bool rechunk)
{
    slab_error err;
    char source[PATH_MAX], target[PATH_MAX];
    snprintf(source, sizeof source, TESTS_DIR "/cases/%s", name);
    uint64_t wanted, got;
    assert_ok(attempt(source, NULL, &wanted, &err));
    int descriptors = count_descriptors(), failures = 0;
    for (int64_t count = 0, spared = false; !spared; count++) {
        static int targets;
        snprintf(target, sizeof target, "%s/%d", dir, targets++);
        fail_after(count);
        slab_status rc = attempt(source, rechunk ? target : NULL, &got, &err);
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
        if (!rechunk) continue;
        /* The target is right or does not open, and the same call finishes it. */
        if (rc != SLAB_OK && attempt(target, NULL, &got, &err) != SLAB_OK) {
            assert_ok(attempt(source, target, &got, &err));
            rc = SLAB_OK;
        }
        if (rc == SLAB_OK) assert_ok(attempt(target, NULL, &got, &err));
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
};

static void each_request_may_fail(void **state)
{
    for (size_t i = 0; i < SLAB_COUNT(sources); i++)
        fail_each(*state, sources[i], fail_request_after, i < 2);
}

static void each_allocation_may_fail(void **state)
{
    for (size_t i = 0; i < SLAB_COUNT(sources); i++)
        fail_each(*state, sources[i], slab_mem_fail_after, i == 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_request_may_fail),
                                       cmocka_unit_test(each_allocation_may_fail)};
    return cmocka_run_group_tests(tests, memory_dir_setup, temp_dir_teardown);
}
