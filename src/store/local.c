#include "store/local.h"

#include "base/checked.h"
#include "base/pool.h"
#include "base/system.h"
#include "store/backend.h"
#include "store/local_list.h"
#include "store/local_write.h"
#include "store/object.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* A long read looks for a cancellation this often. */
#define READ_STEP (64 * SLAB_MIB)
/* No less than a chunk that shares its task with others. */
#define MOST_READ_AHEAD (256 * SLAB_KIB)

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
    uint64_t facts[] = {about.st_ino, about.st_mtim.tv_sec, about.st_mtim.tv_nsec,
                        about.st_ctim.tv_sec, about.st_ctim.tv_nsec};
    object->file.state = slab_hash_of(facts, sizeof facts);
    object->version = slab_version_of_file(&about);
    if (!has_settled(about.st_ctim)) slab_version_add_nonce(&object->version);
    object->pinned = true;
    return SLAB_OK;
}

static void local_close(slab_object *object)
{
    if (object->file.fd >= 0) close(object->file.fd);
}

static slab_status local_unchanged(slab_object *object, slab_error *err)
{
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
    slab_object_count_ranges(object, ranges, count);
    return SLAB_OK;
}

void slab_store_read_ahead(const slab_io *io, const char *path)
{
    /* Where opening is what takes long, calls overlap on threads already. */
    if (io->stores->latency.unslotted_calls > 0) return;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0) return;
    posix_fadvise(fd, 0, MOST_READ_AHEAD, POSIX_FADV_WILLNEED);
    close(fd);
}
const slab_store_ops slab_local_ops = {.open = local_open,
                                       .close = local_close,
                                       .read = local_read,
                                       .unchanged = local_unchanged,
                                       .list = slab_local_list,
                                       .copy = slab_local_copy,
                                       .put = slab_local_put,
                                       .remove = slab_local_remove};
