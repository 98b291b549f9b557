#include "check.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

void check_status(slab_status got, slab_status wanted, const char *mention, const slab_error *err,
                  const char *file, int line)
{
    if (got == wanted && (got == SLAB_OK || strstr(err->message, mention))) return;
    print_error("status %d (%s), expected %d (%s)\n", got, got == SLAB_OK ? "" : err->message,
                wanted, mention);
    _fail(file, line);
}

static int make_temp_dir(char *pattern, void **state)
{
    *state = mkdtemp(pattern) ? strdup(pattern) : NULL;
    return *state ? 0 : -1;
}

int temp_dir_setup(void **state)
{
    return make_temp_dir((char[]){P_tmpdir "/hyperslab-test-XXXXXX"}, state);
}

int memory_dir_setup(void **state)
{
    return make_temp_dir((char[]){"/dev/shm/hyperslab-test-XXXXXX"}, state);
}

static int remove_one(const char *path, const struct stat *about, int kind, struct FTW *walk)
{
    (void)about, (void)kind, (void)walk;
    return remove(path);
}

int remove_tree(const char *path)
{
    return nftw(path, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

int temp_dir_teardown(void **state)
{
    int rc = remove_tree(*state);
    free(*state);
    return rc;
}

void write_file(const char *dir, const char *name, const void *data, size_t size)
{
    char path[PATH_MAX];
    assert_true(snprintf(path, sizeof path, "%s/%s", dir, name) < PATH_MAX);
    for (char *slash = strchr(path + strlen(dir), '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(data, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

uint64_t next_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (*seed >> 32) | (*seed * 0x9e3779b97f4a7c15U & 0xffffffff00000000U);
}
