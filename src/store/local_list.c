#include "store/local_list.h"

#include "base/log.h"
#include "base/mem.h"
#include "base/pool.h"
#include "store/backend.h"
#include "store/listing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>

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

slab_status slab_local_list(const slab_io *io, const char *url, const char *start, bool recursive,
                            slab_listing *out, slab_error *err)
{
    (void)start;
    slab_log(SLAB_LOG_TRACE, "list %s", url);
    slab_count(io->stores->counters, SLAB_COUNT_REQUESTS, 1);
    if (!recursive) return list_folder(url, NULL, true, out, err);
    size_t first = out->count;
    SLAB_TRY(slab_local_walk(url, out, err));
    slab_listing_drop_folders(out, first);
    return SLAB_OK;
}
