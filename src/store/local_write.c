#include "store/local_write.h"

#include "base/folders.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/pool.h"
#include "base/system.h"
#include "base/write_all.h"
#include "store/backend.h"
#include "store/local_list.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* The functions that return an int give 0 or an errno. */

static int write_pieces(int fd, const slab_put *put, uint64_t *total)
{
    for (size_t i = 0; i < put->count; i++) {
        int failure = slab_write_all(fd, put->pieces[i].data, put->pieces[i].size, *total);
        if (failure) return failure;
        *total += put->pieces[i].size;
    }
    return put->sync && fsync(fd) != 0 ? errno : 0;
}

static int publish(const char *partial, const char *path, bool if_absent)
{
    if (!if_absent) return rename(partial, path) == 0 ? 0 : errno;
    if (renameat2(AT_FDCWD, partial, AT_FDCWD, path, RENAME_NOREPLACE) == 0) return 0;
    /* NFS and Lustre lack that flag. */
    if (errno != EINVAL || link(partial, path) != 0) return errno;
    unlink(partial);
    return 0;
}

/* A file that replaces another is open to no more people than that was. */
static int inherit_access(int fd, const char *replaced)
{
    struct stat old;
    if (stat(replaced, &old) != 0 || !S_ISREG(old.st_mode)) return 0;
    mode_t mode = old.st_mode & 0777;
    /* Under another group, that group gets only what everyone had. */
    if (fchown(fd, (uid_t)-1, old.st_gid) != 0) mode &= 0707 | (mode & 07) << 3;
    /* Some file systems have no modes. */
    return fchmod(fd, mode) == 0 || errno == EPERM || errno == ENOTSUP ? 0 : errno;
}

static int write_file(char *partial, const char *path, const slab_put *put, uint64_t *total)
{
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    int number, fd = open(partial, flags, 0666);
    if (fd < 0 && errno == ENOENT) {
        if ((number = slab_folders_make_parent(partial, 0777, put->sync))) return number;
        fd = open(partial, flags, 0666);
    }
    if (fd < 0) return errno;
    number = put->if_absent ? 0 : inherit_access(fd, path);
    if (!number) number = write_pieces(fd, put, total);
    if (close(fd) != 0 && !number) number = errno;
    struct stat about;
    if (!number && put->written) {
        if (stat(partial, &about) != 0) number = errno;
        if (!number) {
            slab_version whole = slab_version_of_file(&about);
            *put->written = slab_version_portable(&whole); /* renaming sets the change time */
        }
    }
    if (!number) number = publish(partial, path, put->if_absent);
    if (number) unlink(partial);
    return !number && put->sync ? slab_folders_sync_parent(partial) : number;
}

static char *partial_name(const char *url)
{
    /* The time sets apart processes that have one number on different machines. */
    static atomic_uint serial;
    return slab_sprintf("%.*s/" SLAB_PARTIAL_PREFIX "%x-%x-%lx", (int)(strrchr(url, '/') - url),
                        url, (unsigned)getpid(), serial++,
                        (unsigned long)(slab_wall_clock() * 1e6));
}

slab_status slab_local_copy(const slab_io *io, const char *from, const char *to, slab_error *err)
{
    char *partial = partial_name(to);
    if (!partial) return slab_fail_memory(err);
    int number = slab_folders_make_parent(partial, 0777, false);
    if (!number && linkat(AT_FDCWD, from, AT_FDCWD, partial, AT_SYMLINK_FOLLOW) != 0)
        number = errno;
    if (!number) {
        number = publish(partial, to, false);
        unlink(partial); /* renaming keeps both names if they are of one file */
    }
    slab_free(partial);
    slab_count(io->stores->counters, SLAB_COUNT_REQUESTS, 1);
    if (number == EXDEV || number == EPERM || number == ENOTSUP || number == ENOSYS ||
        number == EMLINK)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s cannot be linked to %s", from, to);
    return number ? slab_fail_errno(err, number, "cannot copy %s to %s", from, to) : SLAB_OK;
}

slab_status slab_local_put(const slab_io *io, const char *url, const slab_put *put, slab_error *err)
{
    if (put->if_match)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s: a file cannot be replaced on condition",
                         url);
    char *partial = partial_name(url);
    if (!partial) return slab_fail_memory(err);
    uint64_t total = 0;
    int number = write_file(partial, url, put, &total);
    slab_free(partial);
    if (number == EEXIST) return slab_fail(err, SLAB_ERR_EXISTS, "%s already exists", url);
    if (number) return slab_fail_errno(err, number, "cannot write %s", url);
    slab_count(io->stores->counters, SLAB_COUNT_REQUESTS, 1);
    slab_count(io->stores->counters, SLAB_COUNT_BYTES_WRITTEN, total);
    slab_log(SLAB_LOG_TRACE, "write %s: %" PRIu64 " bytes", url, total);
    return SLAB_OK;
}

static slab_status remove_one(const char *path, slab_error *err)
{
    if (remove(path) == 0 || errno == ENOENT || errno == ENOTDIR) return SLAB_OK;
    return slab_fail_errno(err, errno, "cannot remove %s", path);
}

slab_status slab_local_remove(const slab_io *io, const char *url, bool tree, slab_error *err)
{
    slab_count(io->stores->counters, SLAB_COUNT_REQUESTS, 1);
    struct stat about;
    if (!tree || lstat(url, &about) != 0 || !S_ISDIR(about.st_mode)) return remove_one(url, err);
    slab_listing below = {0};
    slab_status rc = slab_local_walk(url, &below, err);
    for (size_t i = below.count; rc == SLAB_OK && i-- > 0;) {
        char *path = slab_sprintf("%s/%s", url, below.items[i].name);
        rc = path ? remove_one(path, err) : slab_fail_memory(err);
        slab_free(path);
        if (rc == SLAB_OK) rc = slab_check_cancel(err);
    }
    slab_listing_release(&below);
    return rc == SLAB_OK ? remove_one(url, err) : rc;
}

slab_status slab_store_free_space(const char *url, uint64_t *bytes, slab_error *err)
{
    *bytes = UINT64_MAX;
    if (!slab_url_is_path(url)) return SLAB_OK;
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s", url) >= PATH_MAX)
        return slab_fail_errno(err, ENAMETOOLONG, "%s", url);
    struct statvfs about;
    while (statvfs(path, &about) != 0) {
        if (errno != ENOENT || !path[1]) return slab_fail_errno(err, errno, "%s", url);
        char *slash = strrchr(path, '/');
        slash[slash == path] = '\0';
    }
    /* Some FUSE file systems give no figures at all. */
    if (about.f_blocks) *bytes = (uint64_t)about.f_bavail * about.f_frsize;
    return SLAB_OK;
}
