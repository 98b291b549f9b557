#include "cache/ledger.h"

#include "base/checked.h"
#include "base/system.h"
#include "base/write_all.h"
#include "cache/entry_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Files are counted in whole blocks. */
#define BLOCK ((size_t)4096)
/* An eviction reads the whole folder, so it frees this part of the limit beyond what is needed. */
#define SLACK_PARTS 10
/* Ages are told apart to a tenth or so, from a millisecond up. */
#define AGES_PER_DOUBLING 8
#define AGE_COUNT 320

/* What one pass over the folder finds. Sorting by age into bands needs no list of the files. */
typedef struct survey {
    double now;
    uint64_t entries;
    uint64_t bytes;
    uint64_t bytes_by_age[AGE_COUNT];
} survey;

/* What a pass removes: every unit older than `age`, and `bytes` of those of that age. */
typedef struct cull {
    int age;
    int64_t bytes;
} cull;

slab_ledger_file_name slab_ledger_name(slab_hash key, size_t size)
{
    slab_ledger_file_name name;
    slab_hash_hex(key, name.text);
    snprintf(name.text + 32, sizeof name.text - 32, "-%zu.unit", size);
    return name;
}

static uint64_t file_cost(size_t size)
{
    return slab_round_up(slab_entry_file_size(size), BLOCK);
}

int slab_ledger_remove(int folder_fd, const char *name)
{
    int fd = openat(folder_fd, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    int number = unlinkat(folder_fd, name, 0) == 0 ? 0 : errno;
    if (fd < 0) return number;
    /* Its space would stay in use for as long as any process has it mapped. */
    struct stat about;
    if (fstat(fd, &about) == 0 && S_ISREG(about.st_mode) && about.st_nlink == 0 &&
        ftruncate(fd, 0) != 0)
        number = errno;
    close(fd);
    return number;
}

/* The cost of the unit whose file has this name, or 0 if the file is not ours. */
static uint64_t named_cost(const char *name)
{
    if (strspn(name, "0123456789abcdef") != 32 || name[32] != '-') return 0;
    size_t digits = strspn(name + 33, "0123456789");
    if (digits == 0 || digits > 15 || strcmp(name + 33 + digits, ".unit") != 0) return 0;
    return file_cost(strtoull(name + 33, NULL, 10));
}

static int age_band(const struct stat *about, double now)
{
    double age = now - (double)about->st_mtim.tv_sec - (double)about->st_mtim.tv_nsec * 1e-9;
    return (int)fmin(log2(1 + fabs(age) * 1e3) * AGES_PER_DOUBLING, AGE_COUNT - 1);
}

/* Removes what `doomed` says, unless it is NULL, and describes the units that remain. */
static slab_status walk(slab_directory_locks *folder, cull *doomed, survey *found, slab_error *err)
{
    *found = (survey){.now = found->now};
    int fd = openat(slab_directory_folder_fd(folder), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        int number = errno;
        if (fd >= 0) close(fd);
        return slab_fail_errno(err, number, "cannot list the cache");
    }
    slab_status rc = SLAB_OK;
    for (struct dirent *item; rc == SLAB_OK && (item = readdir(listing));) {
        uint64_t cost = named_cost(item->d_name);
        struct stat about;
        if (cost == 0 || fstatat(fd, item->d_name, &about, AT_SYMLINK_NOFOLLOW) != 0) continue;
        if (!S_ISREG(about.st_mode)) continue;
        cost = SLAB_MAX(cost, (uint64_t)about.st_size);
        int age = age_band(&about, found->now);
        if (doomed && (age > doomed->age || (age == doomed->age && doomed->bytes > 0))) {
            if (age == doomed->age) doomed->bytes -= (int64_t)cost;
            int number = slab_ledger_remove(fd, item->d_name);
            if (number && number != ENOENT)
                rc = slab_fail_errno(err, number, "cannot remove %s", item->d_name);
        } else {
            found->entries++;
            found->bytes += cost;
            found->bytes_by_age[age] += cost;
        }
    }
    closedir(listing);
    return rc;
}

/* Counts the files and, if they take more than `storage`, evicts down to `goal`. */
static slab_status recount(slab_directory_locks *folder, uint64_t storage, uint64_t goal,
                           uint64_t *used, slab_error *err)
{
    survey found = {.now = slab_wall_clock()};
    SLAB_TRY(walk(folder, NULL, &found, err));
    /* A hit between the passes makes a unit younger and spares it, so this may go round again. */
    while (found.bytes > storage) {
        cull doomed = {AGE_COUNT - 1, (int64_t)(found.bytes - goal)};
        while (doomed.age > 0 && (int64_t)found.bytes_by_age[doomed.age] < doomed.bytes) {
            doomed.bytes -= (int64_t)found.bytes_by_age[doomed.age--];
        }
        SLAB_TRY(walk(folder, &doomed, &found, err));
    }
    *used = found.bytes;
    return SLAB_OK;
}

/* The ledger is the bytes in use and a hash of that number. */
static bool read_ledger(slab_directory_locks *folder, uint64_t *used)
{
    uint64_t stored[2];
    if (pread(slab_directory_ledger_fd(folder), stored, sizeof stored, 0) != sizeof stored)
        return false;
    *used = stored[0];
    return stored[1] == slab_hash_of(used, sizeof *used).low;
}

static slab_status write_ledger(slab_directory_locks *folder, uint64_t used, slab_error *err)
{
    uint64_t stored[2] = {used, slab_hash_of(&used, sizeof used).low};
    int failure = slab_write_all(slab_directory_ledger_fd(folder), stored, sizeof stored, 0);
    return failure ? slab_fail_errno(err, failure, "cannot write the ledger") : SLAB_OK;
}

static slab_status create_locked(slab_directory_locks *folder, uint64_t limit, const char *name,
                                 uint64_t cost, int *fd, slab_error *err)
{
    bool replaces = slab_ledger_remove(slab_directory_folder_fd(folder), name) == 0;
    uint64_t storage = limit - cost, used;
    bool known = read_ledger(folder, &used);
    if (known && replaces) known = slab_sub(used, cost, &used);
    if (!known || used > storage) {
        uint64_t goal = storage - SLAB_MIN(storage, limit / SLACK_PARTS);
        SLAB_TRY(recount(folder, storage, goal, &used, err));
    }
    SLAB_TRY(write_ledger(folder, used + cost, err));
    *fd = openat(slab_directory_folder_fd(folder), name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                 0600);
    return *fd >= 0 ? SLAB_OK : slab_fail_errno(err, errno, "cannot create %s", name);
}

slab_status slab_ledger_create(slab_directory_locks *folder, uint64_t limit, slab_hash key,
                               size_t size, int *fd, slab_error *err)
{
    *fd = -1;
    uint64_t cost = file_cost(size);
    if (limit < cost + BLOCK) return SLAB_OK; /* the ledger takes a block too */
    SLAB_TRY(slab_directory_lock(folder, err));
    slab_ledger_file_name name = slab_ledger_name(key, size);
    slab_status rc = create_locked(folder, limit - BLOCK, name.text, cost, fd, err);
    slab_directory_unlock(folder);
    return rc;
}

slab_status slab_ledger_usage(slab_directory_locks *folder, slab_cache_usage *usage,
                              slab_error *err)
{
    survey found = {.now = slab_wall_clock()};
    SLAB_TRY(walk(folder, NULL, &found, err));
    usage->entries = found.entries;
    usage->bytes = found.bytes;
    return SLAB_OK;
}

slab_status slab_ledger_clear(slab_directory_locks *folder, slab_error *err)
{
    SLAB_TRY(slab_directory_lock(folder, err));
    survey found = {.now = slab_wall_clock()};
    slab_status rc = walk(folder, &(cull){.age = -1}, &found, err);
    /* The ledger stays, empty, because running processes hold their claims in it. */
    if (rc == SLAB_OK && ftruncate(slab_directory_ledger_fd(folder), 0) != 0) {
        rc = slab_fail_errno(err, errno, "cannot empty the ledger");
    }
    slab_directory_unlock(folder);
    return rc;
}
