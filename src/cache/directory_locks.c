#include "cache/directory_locks.h"

#include "base/folders.h"
#include "base/mem.h"
#include "base/pool.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define LEDGER_NAME "ledger"
/* Seconds to wait for the ledger, which only a stopped process or a vast eviction holds so long. */
#define LOCK_PATIENCE 5.0

struct slab_directory_locks {
    char *path;
    int fd;
    int ledger;
    pthread_mutex_t lock; /* threads share `ledger`, and so its locks */
    bool stuck;           /* under `lock`: the last wait for the ledger was in vain */
    bool waited; /* under `lock`: its holder gave up its pool slot, and takes one when it is done */
    slab_directory_locks *next; /* under `open_lock` */
};

/* A forked child shares its parent's open files, and would keep the parent's locks alive after its
 * death. So the child closes every ledger, and no fork happens while one is being opened. */
static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;
static slab_directory_locks *open_folders;

static void lock_opening(void)
{
    pthread_mutex_lock(&open_lock);
}

static void unlock_opening(void)
{
    pthread_mutex_unlock(&open_lock);
}

static void close_inherited(void)
{
    for (slab_directory_locks *folder = open_folders; folder; folder = folder->next) {
        close(folder->fd);
        close(folder->ledger);
        folder->fd = folder->ledger = -1;
    }
    open_folders = NULL;
    unlock_opening();
}

static void watch_forks(void)
{
    pthread_atfork(lock_opening, unlock_opening, close_inherited);
}

/* Moves the descriptor `fresh` to `*fd`, keeping the number that other threads may be using. */
static void install(int *fd, int fresh)
{
    if (*fd < 0) {
        *fd = fresh;
    } else {
        dup3(fresh, *fd, O_CLOEXEC);
        close(fresh);
    }
}

static slab_status open_files(slab_directory_locks *folder, bool create, slab_error *err)
{
    int number = create ? slab_folders_make(folder->path, 0700, false) : 0;
    if (number) return slab_fail_errno(err, number, "cannot create %s", folder->path);
    int fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0) return slab_fail_errno(err, errno, "cannot open %s", folder->path);
    struct stat about;
    if (fstat(fd, &about) != 0 || about.st_uid != geteuid()) {
        close(fd);
        return slab_fail(err, SLAB_ERR_DENIED, "%s belongs to another user", folder->path);
    }
    install(&folder->fd, fd);
    int ledger = openat(folder->fd, LEDGER_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (ledger < 0) return slab_fail_errno(err, errno, "cannot open %s/" LEDGER_NAME, folder->path);
    install(&folder->ledger, ledger);
    return SLAB_OK;
}

slab_status slab_directory_locks_open(const char *dir, bool create, slab_directory_locks **out,
                                      slab_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    *out = NULL;
    struct stat about;
    if (!create && stat(dir, &about) != 0) return slab_fail_errno(err, errno, "%s", dir);
    if (!create && !S_ISDIR(about.st_mode)) return slab_fail_errno(err, ENOTDIR, "%s", dir);

    slab_directory_locks *folder = slab_calloc(1, sizeof *folder);
    if (!folder) return slab_fail_memory(err);
    folder->fd = folder->ledger = -1;
    pthread_mutex_init(&folder->lock, NULL);
    folder->path = slab_sprintf("%s/hyperslab-%u", dir, (unsigned)geteuid());
    lock_opening();
    slab_status rc = folder->path ? open_files(folder, create, err) : slab_fail_memory(err);
    folder->next = open_folders;
    open_folders = folder;
    unlock_opening();
    if (rc == SLAB_OK) {
        *out = folder;
    } else {
        slab_directory_locks_close(folder);
    }
    return rc == SLAB_ERR_NOT_FOUND && !create ? SLAB_OK : rc;
}

void slab_directory_locks_close(slab_directory_locks *folder)
{
    if (!folder) return;
    lock_opening();
    slab_directory_locks **link = &open_folders;
    while (*link && *link != folder) link = &(*link)->next;
    if (*link) *link = folder->next;
    if (folder->fd >= 0) close(folder->fd);
    if (folder->ledger >= 0) close(folder->ledger);
    unlock_opening();
    pthread_mutex_destroy(&folder->lock);
    slab_free(folder->path);
    slab_free(folder);
}

slab_status slab_directory_locks_reopen(slab_directory_locks *folder, slab_error *err)
{
    struct stat about;
    if (fstat(folder->ledger, &about) == 0 && about.st_nlink > 0) return SLAB_OK;
    lock_opening();
    slab_status rc = open_files(folder, true, err);
    unlock_opening();
    return rc;
}

int slab_directory_folder_fd(const slab_directory_locks *folder)
{
    return folder->fd;
}

int slab_directory_ledger_fd(const slab_directory_locks *folder)
{
    return folder->ledger;
}

/* ---- Locks ---- */

static slab_shared_claim set_lock(slab_directory_locks *folder, off_t byte, short type)
{
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    if (fcntl(folder->ledger, F_OFD_SETLK, &lock) == 0) return SLAB_SHARED_GRANTED;
    return errno == EAGAIN || errno == EACCES ? SLAB_SHARED_TAKEN : SLAB_SHARED_UNAVAILABLE;
}

/* Polls, because a blocking lock cannot be timed. After one wait in vain it only
 * tries, so a stopped process delays the others once. */
static slab_status wait_for_ledger(slab_directory_locks *folder, slab_error *err)
{
    double began = slab_clock();
    slab_shared_claim grant;
    while ((grant = set_lock(folder, 0, F_WRLCK)) == SLAB_SHARED_TAKEN) {
        double waited = slab_clock() - began;
        if (folder->stuck || waited > LOCK_PATIENCE) {
            folder->stuck = true;
            return slab_fail(err, SLAB_ERR_STORE, "another process keeps %s locked", folder->path);
        }
        usleep((useconds_t)(100 + waited * 1e6 / 8));
    }
    if (grant != SLAB_SHARED_GRANTED)
        return slab_fail_errno(err, errno, "cannot lock %s", folder->path);
    folder->stuck = false;
    return SLAB_OK;
}

/* Lets the job go on before this task has a slot again, so that its requests keep going out. */
static void end_wait(void)
{
    slab_blocking_begin();
    slab_stall_end();
    slab_blocking_end();
}

slab_status slab_directory_lock(slab_directory_locks *folder, slab_error *err)
{
    if (pthread_mutex_trylock(&folder->lock) == 0) {
        if (set_lock(folder, 0, F_WRLCK) == SLAB_SHARED_GRANTED) {
            folder->stuck = false;
            return SLAB_OK;
        }
        pthread_mutex_unlock(&folder->lock);
    }
    /* Further tasks would only join this wait, each with a file open. */
    slab_stall_begin();
    pthread_mutex_lock(&folder->lock);
    slab_status rc = wait_for_ledger(folder, err);
    folder->waited = rc == SLAB_OK;
    if (rc == SLAB_OK) return rc;
    pthread_mutex_unlock(&folder->lock);
    end_wait();
    return rc;
}

void slab_directory_unlock(slab_directory_locks *folder)
{
    bool waited = folder->waited;
    folder->waited = false;
    set_lock(folder, 0, F_UNLCK);
    pthread_mutex_unlock(&folder->lock);
    if (waited) end_wait();
}

static off_t claim_byte(slab_hash key)
{
    return (off_t)(key.low >> 2) + 1;
}

slab_shared_claim slab_directory_claim(slab_directory_locks *folder, slab_hash key)
{
    return set_lock(folder, claim_byte(key), F_WRLCK);
}

void slab_directory_unclaim(slab_directory_locks *folder, slab_hash key)
{
    set_lock(folder, claim_byte(key), F_UNLCK);
}

bool slab_directory_is_taken(slab_directory_locks *folder, slab_hash key)
{
    struct flock lock = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = claim_byte(key), .l_len = 1};
    return fcntl(folder->ledger, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
