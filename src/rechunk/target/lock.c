#include "rechunk/target/lock.h"

#include "base/mem.h"
#include "base/pool.h"
#include "base/system.h"
#include "store/file_io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define RENEWALS_IN_LEASE 4
#define LONGEST_LEASE_MS 3600000
#define TOKEN_DIGITS 16

struct slab_lock {
    const slab_io *io;
    char *url;
    unsigned generation;
    bool held;

    int fd;
    struct stat file;
    slab_lock *next; /* among the files that this process holds */

    uint64_t token;
    uint64_t renewals;
    double lease;
    slab_version version;
    pthread_t renewer;
    bool renewing;
    pthread_mutex_t mutex; /* guards `stopping` */
    pthread_cond_t waker;
    bool stopping;
    atomic_bool lost;
};

/* A POSIX lock does not keep out its own process, and closing any descriptor of the file ends it.
 * So this list is consulted before the file is opened. Its mutex is only held within
 * slab_fork_hold.
 */
static pthread_mutex_t held_mutex = PTHREAD_MUTEX_INITIALIZER;
static slab_lock *held_files;

uint64_t slab_unique_number(void)
{
    struct {
        uint64_t random;
        double now;
        int64_t process;
    } seed = {0, slab_wall_clock(), getpid()};
    (void)!getrandom(&seed.random, sizeof seed.random, 0);
    return slab_hash_of(&seed, sizeof seed).low;
}

static slab_status fail_taken(slab_error *err)
{
    return slab_fail(err, SLAB_ERR_EXISTS, "another rechunk is writing it");
}

static bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Sets `*unlockable` where the file system has no locks, as Lustre may be mounted. */
static slab_status lock_file(slab_lock *lock, bool *unlockable, slab_error *err)
{
    struct stat named;
    for (slab_lock *other = stat(lock->url, &named) == 0 ? held_files : NULL; other;
         other = other->next) {
        if (other->generation == lock->generation && same_file(&other->file, &named))
            return fail_taken(err);
    }
    SLAB_TRY(slab_file_open(lock->url, O_CREAT, &lock->fd, err));
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fcntl(lock->fd, F_SETLK, &whole) != 0) {
        if (errno == EAGAIN || errno == EACCES) return fail_taken(err);
        *unlockable = true;
    }
    /* The last holder may have removed the file between the opening and the locking. */
    if (fstat(lock->fd, &lock->file) != 0 || stat(lock->url, &named) != 0 ||
        !same_file(&lock->file, &named))
        return fail_taken(err);
    lock->held = true;
    lock->next = held_files;
    held_files = lock;
    return SLAB_OK;
}

/* Reads the lease's version, whether it is ours, and how long its holder asked for. */
static slab_status read_lease(slab_lock *lock, slab_version *version, bool *ours, double *lease,
                              slab_error *err)
{
    slab_buf text = {0};
    slab_status rc = slab_store_get(lock->io, lock->url, 4096, &text, version, err);
    char *rest = "";
    *ours = rc == SLAB_OK && text.data && strtoull(text.data, &rest, 16) == lock->token;
    unsigned long ms = strtoul(rest, NULL, 10);
    *lease = ms && ms <= LONGEST_LEASE_MS ? (double)ms / 1000 : lock->lease;
    slab_buf_release(&text);
    return rc;
}

/* Writes the lease if it has `expected`, or if that is NULL does not exist. */
static slab_status renew(slab_lock *lock, const slab_version *expected, slab_error *err)
{
    char text[80];
    int size = snprintf(text, sizeof text, "%0*llx %.0f %llu\n", TOKEN_DIGITS,
                        (unsigned long long)lock->token, lock->lease * 1000,
                        (unsigned long long)lock->renewals++);
    slab_version written;
    slab_put put = {
        &(struct slab_piece){text, (size_t)size}, 1, true, !expected, expected, &written};
    slab_status rc = slab_store_put(lock->io, lock->url, &put, err);
    if (rc == SLAB_ERR_EXISTS || rc == SLAB_ERR_CHANGED || rc == SLAB_ERR_NOT_FOUND) {
        /* A put whose reply was lost is tried again, and then conflicts with itself. */
        bool ours;
        double lease;
        rc = read_lease(lock, &written, &ours, &lease, err);
        if (rc == SLAB_ERR_NOT_FOUND || (rc == SLAB_OK && !ours)) return fail_taken(err);
    }
    if (rc == SLAB_OK) lock->version = written;
    return rc;
}

static void *keep_renewing(void *arg)
{
    slab_lock *lock = arg;
    pthread_mutex_lock(&lock->mutex);
    while (!lock->stopping && !lock->lost) {
        slab_cond_wait_for(&lock->waker, &lock->mutex, lock->lease / RENEWALS_IN_LEASE);
        if (lock->stopping) break;
        pthread_mutex_unlock(&lock->mutex);
        slab_error err;
        slab_version expected = lock->version;
        if (renew(lock, &expected, &err) == SLAB_ERR_EXISTS) lock->lost = true;
        pthread_mutex_lock(&lock->mutex);
    }
    pthread_mutex_unlock(&lock->mutex);
    return NULL;
}

static slab_status lock_object(slab_lock *lock, slab_error *err)
{
    slab_version first, now;
    bool ours;
    double lease;
    slab_status rc = read_lease(lock, &first, &ours, &lease, err);
    for (double until = slab_clock() + lease; rc == SLAB_OK && slab_clock() < until;) {
        SLAB_TRY(slab_sleep(lease / (2 * RENEWALS_IN_LEASE), err));
        rc = read_lease(lock, &now, &ours, &(double){0}, err);
        if (rc == SLAB_OK && !slab_version_equal(&first, &now)) return fail_taken(err);
    }
    if (rc != SLAB_OK && rc != SLAB_ERR_NOT_FOUND) return rc;
    SLAB_TRY(renew(lock, rc == SLAB_OK ? &first : NULL, err));
    lock->held = true;
    SLAB_TRY(slab_thread_start(&lock->renewer, keep_renewing, lock, err));
    lock->renewing = true;
    return SLAB_OK;
}

slab_status slab_lock_take(const slab_io *io, const char *folder, double lease,
                           const slab_warner *warner, slab_lock **out, slab_error *err)
{
    slab_lock *lock = slab_calloc(1, sizeof *lock);
    if (!lock) return slab_fail_memory(err);
    *lock = (slab_lock){.io = io,
                        .url = slab_sprintf("%s/lock", folder),
                        .generation = slab_fork_generation(),
                        .fd = -1,
                        .token = slab_unique_number(),
                        .lease = lease,
                        .mutex = PTHREAD_MUTEX_INITIALIZER,
                        .waker = PTHREAD_COND_INITIALIZER};
    slab_status rc;
    bool unlockable = false;
    if (!lock->url) {
        rc = slab_fail_memory(err);
    } else if (slab_url_is_local(folder)) {
        slab_fork_hold();
        pthread_mutex_lock(&held_mutex);
        rc = lock_file(lock, &unlockable, err);
        pthread_mutex_unlock(&held_mutex);
        slab_fork_allow();
    } else {
        rc = lock_object(lock, err);
    }
    if (unlockable)
        slab_warn(warner, "%s cannot be locked, so a second writer is not kept out", folder);
    if (rc != SLAB_OK) slab_lock_release(lock);
    *out = rc == SLAB_OK ? lock : NULL;
    return rc;
}

slab_status slab_lock_check(slab_lock *lock, slab_error *err)
{
    if (!lock || !lock->lost) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_EXISTS, "%s has passed to another rechunk", lock->url);
}

static void unlock_file(slab_lock *lock, bool ours)
{
    slab_fork_hold();
    pthread_mutex_lock(&held_mutex);
    for (slab_lock **at = &held_files; *at; at = &(*at)->next) {
        if (*at != lock) continue;
        *at = lock->next;
        break;
    }
    if (ours) unlink(lock->url);
    close(lock->fd);
    pthread_mutex_unlock(&held_mutex);
    slab_fork_allow();
    *strrchr(lock->url, '/') = '\0';
    if (ours) rmdir(lock->url);
}

void slab_lock_release(slab_lock *lock)
{
    if (!lock) return;
    bool ours = lock->held && lock->generation == slab_fork_generation();
    if (ours && lock->renewing) {
        pthread_mutex_lock(&lock->mutex);
        lock->stopping = true;
        pthread_cond_signal(&lock->waker);
        pthread_mutex_unlock(&lock->mutex);
        pthread_join(lock->renewer, NULL);
    }
    if (lock->fd >= 0)
        unlock_file(lock, ours);
    else if (ours && !lock->lost) /* if this fails, the lease runs out */
        (void)!slab_store_remove(lock->io, lock->url, NULL);
    slab_free(lock->url);
    slab_free(lock);
}
