/* The directory tier.
 *
 * A hit copies the bytes it needs with pread and checks the copy. Mapping them takes as long,
 * unless they are few and far apart (mappings.h). */
#include "cache/directory.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/system.h"
#include "cache/entry_file.h"
#include "cache/ledger.h"
#include "cache/mappings.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Seconds before a folder that could not be opened is tried again. */
#define RETRY_AFTER 5.0

typedef struct directory {
    slab_shared shared;
    char *path;
    slab_warner warner;
    slab_mappings *mappings;
    atomic_bool warned;
    _Atomic(slab_directory_locks *)
        folder; /* NULL until first used; `limit` is fixed from then on */
    int64_t limit;
    pthread_mutex_t opening;
    double retry_at; /* under `opening` */
} directory;

static void warn_once(directory *self, const slab_error *err)
{
    if (err->code == SLAB_ERR_CANCELLED || atomic_exchange(&self->warned, true)) return;
    slab_warn(&self->warner, "cache_dir %s is passed over while it fails: %s", self->path,
              err->message);
}

static slab_status open_folder(directory *self, slab_error *err)
{
    slab_directory_locks *folder;
    SLAB_TRY(slab_directory_locks_open(self->path, true, &folder, err));
    if (self->limit < 0) {
        struct statvfs about;
        bool known = fstatvfs(slab_directory_folder_fd(folder), &about) == 0;
        self->limit = known ? (int64_t)(about.f_blocks / 4 * about.f_frsize) : 0;
    }
    atomic_store(&self->folder, folder);
    return SLAB_OK;
}

static slab_directory_locks *folder_of(directory *self)
{
    slab_directory_locks *folder = atomic_load(&self->folder);
    if (folder) return folder;
    slab_error err;
    slab_status rc = SLAB_OK;
    pthread_mutex_lock(&self->opening);
    if (!atomic_load(&self->folder) && slab_clock() >= self->retry_at) {
        rc = open_folder(self, &err);
        self->retry_at = slab_clock() + RETRY_AFTER;
    }
    pthread_mutex_unlock(&self->opening);
    if (rc != SLAB_OK) warn_once(self, &err);
    return atomic_load(&self->folder);
}

/* Eviction goes by modification time, which every file system keeps. */
static void mark_used(int fd)
{
    struct stat about;
    if (fstat(fd, &about) == 0 &&
        (double)(about.st_mtime + SLAB_LEDGER_MARK_AFTER) < slab_wall_clock()) {
        futimens(fd, NULL);
    }
}

static const uint8_t *directory_read(slab_shared *shared, const slab_cache_key *unit, uint8_t *out,
                                     slab_cache_stamp *stamp)
{
    slab_directory_locks *folder = folder_of((directory *)shared);
    if (!folder) return NULL;
    slab_ledger_file_name name = slab_ledger_name(unit->key, unit->size);
    int fd = openat(slab_directory_folder_fd(folder), name.text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) return NULL;
    slab_record *record = slab_malloc(slab_record_size(unit->size));
    bool hit = record && slab_entry_read(fd, unit, record, out);
    if (hit) {
        *stamp = slab_entry_stamp(fd, record);
        mark_used(fd);
    }
    slab_free(record);
    close(fd);
    return hit ? out + unit->need_offset % SLAB_RECORD_PIECE : NULL;
}

static bool directory_gather(slab_shared *shared, const slab_cache_key *unit,
                             slab_cache_lines *lines, slab_cache_stamp *stamp)
{
    directory *self = (directory *)shared;
    slab_directory_locks *folder = folder_of(self);
    return folder && slab_mappings_gather(self->mappings, slab_directory_folder_fd(folder), unit,
                                          lines, stamp);
}

static void directory_trim(slab_shared *shared)
{
    slab_mappings_trim(((directory *)shared)->mappings);
}
static void directory_write(slab_shared *shared, const slab_record *record, const uint8_t *data)
{
    directory *self = (directory *)shared;
    slab_directory_locks *folder = folder_of(self);
    if (!folder) return;
    slab_error err;
    size_t size = record->size;
    int fd;
    slab_status rc =
        slab_ledger_create(folder, (uint64_t)self->limit, record->key, size, &fd, &err);
    if (fd >= 0) {
        rc = slab_entry_write(fd, record, data, &err);
        if (rc != SLAB_OK) {
            unlinkat(slab_directory_folder_fd(folder), slab_ledger_name(record->key, size).text, 0);
        }
        close(fd);
    }
    if (rc != SLAB_OK) warn_once(self, &err);
}

static void directory_forget(slab_shared *shared, const slab_cache_key *unit)
{
    slab_directory_locks *folder = folder_of((directory *)shared);
    if (folder)
        slab_ledger_remove(slab_directory_folder_fd(folder),
                           slab_ledger_name(unit->key, unit->size).text);
}

static slab_shared_claim directory_claim(slab_shared *shared, slab_hash key)
{
    directory *self = (directory *)shared;
    slab_directory_locks *folder = folder_of(self);
    if (!folder) return SLAB_SHARED_UNAVAILABLE;
    slab_error err;
    if (slab_directory_locks_reopen(folder, &err) == SLAB_OK)
        return slab_directory_claim(folder, key);
    warn_once(self, &err);
    return SLAB_SHARED_UNAVAILABLE;
}

static void directory_unclaim(slab_shared *shared, slab_hash key, double held)
{
    (void)held;
    slab_directory_unclaim(folder_of((directory *)shared), key);
}

static bool directory_is_taken(slab_shared *shared, slab_hash key)
{
    slab_directory_locks *folder = folder_of((directory *)shared);
    return folder && slab_directory_is_taken(folder, key);
}

static void directory_free(slab_shared *shared)
{
    directory *self = (directory *)shared;
    slab_directory_locks_close(atomic_load(&self->folder));
    slab_mappings_free(self->mappings);
    pthread_mutex_destroy(&self->opening);
    slab_free(self->path);
    slab_free(self);
}

slab_status slab_directory_new(const slab_cache_options *options, slab_shared **out,
                               slab_error *err)
{
    static const slab_shared_ops ops = {
        SLAB_TIER_DIRECTORY, directory_read,     directory_write, directory_forget, directory_claim,
        directory_unclaim,   directory_is_taken, directory_free,  directory_gather, directory_trim};
    directory *self = slab_calloc(1, sizeof *self);
    char *path = slab_strdup(options->dir);
    slab_mappings *mappings = slab_mappings_new();
    if (!self || !path || !mappings) {
        slab_mappings_free(mappings);
        slab_free(self);
        slab_free(path);
        return slab_fail_memory(err);
    }
    self->shared.ops = &ops;
    self->path = path;
    self->mappings = mappings;
    self->warner = options->warner;
    self->limit = options->dir_size;
    pthread_mutex_init(&self->opening, NULL);
    *out = &self->shared;
    return SLAB_OK;
}
