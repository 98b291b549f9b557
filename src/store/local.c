/* Reading files and folders. */
#include "base/checked.h"
#include "base/mem.h"
#include "base/pool.h"
#include "base/system.h"
#include "store/backend.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* A long read looks for a cancellation this often. */
#define READ_STEP (64 * SLAB_MIB)

/* The length of the start of `path` that is a broken link, or 0. `path` cannot be followed. */
static size_t broken_link_in(const char *path)
{
    char start[PATH_MAX];
    if (strlen(path) >= sizeof start) return 0;
    struct stat about;
    for (char *end = stpcpy(start, path); end && end > start; end = strrchr(start, '/')) {
        *end = '\0';
        if (lstat(start, &about) != 0) continue;
        return S_ISLNK(about.st_mode) && stat(start, &about) != 0 ? (size_t)(end - start) : 0;
    }
    return 0;
}

slab_status slab_local_check_absent(const char *path, int number, slab_error *err)
{
    if (number != ENOENT && number != ENOTDIR) return slab_fail_errno(err, number, "%s", path);
    /* The link shows that there was data, so it must not pass for an unwritten chunk. */
    int size = number == ENOENT ? (int)broken_link_in(path) : 0;
    return size ? slab_fail(err, SLAB_ERR_STORE, "%.*s is a broken symbolic link", size, path)
                : SLAB_OK;
}

static slab_status fail_open(const char *path, int number, slab_error *err)
{
    SLAB_TRY(slab_local_check_absent(path, number, err));
    return slab_fail(err, SLAB_ERR_NOT_FOUND, "%s: no such file", path);
}

/* Whether the file system's clock has ticked since `changed`. Whole seconds suggest a coarse one.
 */
static bool has_settled(struct timespec changed)
{
    double age = slab_wall_clock() - (double)changed.tv_sec - (double)changed.tv_nsec / 1e9;
    return age > (changed.tv_nsec ? 0.011 : 2.011);
}

static slab_status local_open(slab_object *object, slab_error *err)
{
    slab_latency_call call = slab_latency_call_begin(&object->io.stores->latency, 0);
    /* O_NONBLOCK keeps a FIFO from holding up the call, and means nothing to a regular file. */
    object->file.fd = open(object->url, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    slab_latency_call_end(&call);
    if (object->file.fd < 0) return fail_open(object->url, errno, err);
    struct stat about;
    if (fstat(object->file.fd, &about) != 0) return slab_fail_errno(err, errno, "%s", object->url);
    if (S_ISDIR(about.st_mode))
        return slab_fail(err, SLAB_ERR_NOT_FOUND, "%s is a folder, not a file", object->url);
    if (!S_ISREG(about.st_mode))
        return slab_fail(err, SLAB_ERR_STORE, "%s is a pipe or device, not a regular file",
                         object->url);
    object->file.inode = about.st_ino;
    object->file.modified = about.st_mtim;
    object->file.changed = about.st_ctim;
    object->version = slab_version_of_file(&about);
    if (!has_settled(about.st_ctim)) slab_version_add_nonce(&object->version);
    object->pinned = true;
    return SLAB_OK;
}

static void local_close(slab_object *object)
{
    if (object->file.fd >= 0) close(object->file.fd);
}

slab_status slab_object_unchanged(slab_object *object, slab_error *err)
{
    if (object->ops != &slab_local_ops) return SLAB_OK;
    struct stat about;
    if (fstat(object->file.fd, &about) != 0) return slab_fail_errno(err, errno, "%s", object->url);
    slab_version now = slab_version_of_file(&about);
    return slab_version_matches(&object->version, &now) ? SLAB_OK
                                                        : slab_object_fail_changed(object, err);
}

static slab_status read_range(slab_object *object, const slab_range *range, slab_error *err)
{
    for (size_t done = 0; done < range->size;) {
        if (done) SLAB_TRY(slab_check_cancel(err));
        ssize_t got = pread(object->file.fd, (char *)range->out + done,
                            SLAB_MIN(range->size - done, READ_STEP), (off_t)(range->offset + done));
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) {
            slab_fail_errno(err, errno, "%s", object->url);
            if (err) err->code = SLAB_ERR_STORE; /* even ENOENT, from a network file system */
            return SLAB_ERR_STORE;
        }
        if (got == 0)
            return slab_fail(err, SLAB_ERR_FORMAT, "%s was truncated while being read",
                             object->url);
        done += (size_t)got;
    }
    return SLAB_OK;
}

static slab_status local_read(slab_object *object, const slab_range *ranges, size_t count,
                              slab_error *err)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) bytes += ranges[i].size;
    slab_latency_call call = slab_latency_call_begin(&object->io.stores->latency, bytes);
    slab_status rc = SLAB_OK;
    for (size_t i = 0; i < count && rc == SLAB_OK; i++) {
        if (i % 64 == 63) rc = slab_check_cancel(err);
        if (rc == SLAB_OK) rc = read_range(object, &ranges[i], err);
    }
    slab_latency_call_end(&call);
    SLAB_TRY(rc);
    slab_count(object->io.stores->counters, SLAB_COUNT_REQUESTS, count);
    slab_count(object->io.stores->counters, SLAB_COUNT_BYTES_FETCHED, bytes);
    return SLAB_OK;
}

static bool is_folder(DIR *folder, const struct dirent *entry, bool follow_links)
{
    if (entry->d_type != DT_UNKNOWN && entry->d_type != DT_LNK) return entry->d_type == DT_DIR;
    struct stat about;
    int flags = follow_links ? 0 : AT_SYMLINK_NOFOLLOW;
    int fd = dirfd(folder);
    return fd >= 0 && fstatat(fd, entry->d_name, &about, flags) == 0 && S_ISDIR(about.st_mode);
}

/* Appends what is in <root>/<under>, named from `root`. `under` may be NULL. */
static slab_status list_folder(const char *root, const char *under, bool follow_links,
                               slab_listing *out, slab_error *err)
{
    SLAB_TRY(slab_check_cancel(err));
    char *path = slab_sprintf("%s%s%s", root, under ? "/" : "", under ? under : "");
    if (!path) return slab_fail_memory(err);
    slab_status rc = SLAB_OK;
    DIR *folder = opendir(path);
    if (!folder) rc = slab_local_check_absent(path, errno, err);
    while (folder && rc == SLAB_OK) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry && errno) rc = slab_fail_errno(err, errno, "%s", path);
        if (!entry) break;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        rc = slab_listing_add(out, under, entry->d_name, is_folder(folder, entry, follow_links),
                              err);
    }
    if (folder) closedir(folder);
    slab_free(path);
    return rc;
}

slab_status slab_local_walk(const char *path, slab_listing *out, slab_error *err)
{
    size_t first = out->count;
    SLAB_TRY(list_folder(path, NULL, false, out, err));
    for (size_t i = first; i < out->count; i++) {
        if (out->items[i].is_folder)
            SLAB_TRY(list_folder(path, out->items[i].name, false, out, err));
    }
    return SLAB_OK;
}

static slab_status local_list(const slab_io *io, const char *url, const char *start, bool recursive,
                              slab_listing *out, slab_error *err)
{
    (void)start;
    slab_count(io->stores->counters, SLAB_COUNT_REQUESTS, 1);
    if (!recursive) return list_folder(url, NULL, true, out, err);
    size_t first = out->count;
    SLAB_TRY(slab_local_walk(url, out, err));
    slab_listing_drop_folders(out, first);
    return SLAB_OK;
}

const slab_store_ops slab_local_ops = {.open = local_open,
                                       .close = local_close,
                                       .read = local_read,
                                       .list = local_list,
                                       .put = slab_local_put,
                                       .remove = slab_local_remove};
