/* Preloaded into the command, this makes its disk call number FAULT_AT fail for want of space, or
 * with FAULT_KILLS kills it there. It says "fault" on stdout when it does. Syncing is skipped. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/types.h>

long syscall(long number, ...);

static int fails(void)
{
    static atomic_int calls;
    if (calls++ != atoi(getenv("FAULT_AT"))) return 0;
    syscall(SYS_write, 1, "fault", 5);
    if (getenv("FAULT_KILLS")) raise(SIGKILL);
    errno = ENOSPC;
    return 1;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WRAP(type, name, counts, failure, parameters, arguments)                                   \
    type name parameters                                                                           \
    {                                                                                              \
        if ((counts) && fails()) return failure;                                                   \
        return ((type(*) parameters)dlsym(RTLD_NEXT, #name))arguments;                             \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

WRAP(int, open, 1, -1, (const char *path, int flags, mode_t mode), (path, flags, mode))
WRAP(int, open64, 1, -1, (const char *path, int flags, mode_t mode), (path, flags, mode))
WRAP(DIR *, opendir, 1, NULL, (const char *path), (path))
WRAP(ssize_t, pread, 1, -1, (int fd, void *to, size_t size, off_t at), (fd, to, size, at))
WRAP(ssize_t, write, fd > 2, -1, (int fd, const void *from, size_t size), (fd, from, size))
WRAP(ssize_t, pwrite, 1, -1, (int fd, const void *from, size_t size, off_t at),
     (fd, from, size, at))
WRAP(int, mkdir, 1, -1, (const char *path, mode_t mode), (path, mode))
WRAP(int, rename, 1, -1, (const char *from, const char *to), (from, to))
WRAP(int, link, 1, -1, (const char *from, const char *to), (from, to))
WRAP(int, linkat, 1, -1, (int a, const char *from, int b, const char *to, int how),
     (a, from, b, to, how))
WRAP(int, remove, 1, -1, (const char *path), (path))
WRAP(int, unlink, 1, -1, (const char *path), (path))
WRAP(int, rmdir, 1, -1, (const char *path), (path))

int fsync(int fd)
{
    return fd < 0 || fails() ? -1 : 0;
}

int syncfs(int fd)
{
    return fsync(fd);
}
