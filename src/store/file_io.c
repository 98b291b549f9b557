#include "store/file_io.h"

#include "base/folders.h"
#include "base/write_all.h"
#include "store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Leaves errno set if it fails. */
static bool make_folders(char *path)
{
    return (errno = slab_folders_make_parent(path, 0777, false)) == 0;
}

slab_status slab_file_open(char *path, int flags, int *fd, slab_error *err)
{
    flags |= O_RDWR | O_CLOEXEC;
    *fd = open(path, flags, 0666);
    if (*fd < 0 && errno == ENOENT && flags & O_CREAT && make_folders(path))
        *fd = open(path, flags, 0666);
    return *fd < 0 ? slab_fail_errno(err, errno, "cannot write %s", path) : SLAB_OK;
}

slab_status slab_file_write(int fd, const char *path, const void *data, size_t size,
                            uint64_t offset, slab_error *err)
{
    int failure = slab_write_all(fd, data, size, offset);
    return failure ? slab_fail_errno(err, failure, "cannot write %s", path) : SLAB_OK;
}

slab_status slab_file_close(int fd, const char *path, slab_status rc, slab_error *err)
{
    if (fd < 0 || close(fd) == 0 || rc != SLAB_OK) return rc;
    return slab_fail_errno(err, errno, "cannot write %s", path);
}

slab_status slab_file_move(const char *from, char *to, slab_error *err)
{
    if (rename(from, to) == 0 || (errno == ENOENT && make_folders(to) && rename(from, to) == 0))
        return SLAB_OK;
    return slab_fail_errno(err, errno, "cannot move %s to %s", from, to);
}

void slab_file_write_back(const char *path, uint64_t offset, uint64_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return;
    sync_file_range(fd, (off_t)offset, (off_t)size, SYNC_FILE_RANGE_WRITE);
    close(fd);
}

slab_status slab_file_system_sync(const char *url, slab_error *err)
{
    if (!slab_url_is_path(url)) return SLAB_OK;
    int fd = open(url, O_RDONLY | O_CLOEXEC);
    slab_status rc =
        fd >= 0 && syncfs(fd) == 0 ? SLAB_OK : slab_fail_errno(err, errno, "cannot sync %s", url);
    return slab_file_close(fd, url, rc, err);
}
