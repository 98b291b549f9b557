#include "base/spill_file.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/write_all.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

struct slab_spill {
    atomic_int references;
    int fd;
    _Atomic uint64_t written;
    uint64_t size_limit; /* `ulimit -f`, past which a write raises a signal */
};

/* A file on tmpfs would be memory outside the budget. */
static int open_in(const char *folder, uint64_t size)
{
    struct statfs about;
    char path[PATH_MAX];
    if (!folder || statfs(folder, &about) != 0 || about.f_type == TMPFS_MAGIC ||
        (uint64_t)about.f_bavail * (uint64_t)about.f_bsize / 2 < size ||
        snprintf(path, sizeof path, "%s/hyperslab-XXXXXX", folder) >= (int)sizeof path)
        return -1;
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0) unlink(path);
    return fd;
}

slab_spill *slab_spill_new(uint64_t size)
{
    struct rlimit limit;
    errno = EFBIG;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size > limit.rlim_cur) return NULL;
    slab_spill *spill = slab_malloc(sizeof *spill);
    errno = spill ? ENOSPC : ENOMEM;
    if (!spill) return NULL;
    int fd = open_in(getenv("TMPDIR"), size);
    if (fd < 0) fd = open_in("/var/tmp", size);
    *spill =
        (slab_spill){.references = 1, .fd = fd, .size_limit = SLAB_MIN(limit.rlim_cur, INT64_MAX)};
    if (fd >= 0) return spill;
    slab_free(spill);
    return NULL;
}

bool slab_spill_write(slab_spill *spill, uint64_t offset, const void *data, size_t size)
{
    errno = ENOSPC;
    if (offset > spill->size_limit || size > spill->size_limit - offset) return false;
    spill->written += size;
    return (errno = slab_write_all(spill->fd, data, size, offset)) == 0;
}

slab_status slab_spill_read(const slab_spill *spill, uint64_t offset, void *out, size_t size,
                            slab_error *err)
{
    size_t done = 0;
    while (done < size && offset < spill->size_limit) {
        ssize_t got = pread(spill->fd, (char *)out + done, size - done, (off_t)(offset + done));
        if (got < 0 && errno != EINTR)
            return slab_fail_errno(err, errno, "cannot read a temporary file");
        if (got == 0) break;
        if (got > 0) done += (size_t)got;
    }
    memset((char *)out + done, 0, size - done);
    return SLAB_OK;
}

void slab_spill_release(slab_spill *spill)
{
    if (!spill || atomic_fetch_sub(&spill->references, 1) != 1) return;
    close(spill->fd);
    slab_free(spill);
}

slab_spill *slab_spill_retain(slab_spill *spill)
{
    atomic_fetch_add(&spill->references, 1);
    return spill;
}

uint64_t slab_spill_written(const slab_spill *spill)
{
    return spill->written;
}
