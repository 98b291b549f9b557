#include "base/folders.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int slab_folders_sync_parent(char *path)
{
    char *name = strrchr(path, '/') + 1, first = *name;
    *name = '\0';
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    *name = first;
    if (fd < 0) return errno;
    int number = fsync(fd) == 0 || errno == EINVAL ? 0 : errno; /* not all can sync a folder */
    close(fd);
    return number;
}

int slab_folders_make(char *path, mode_t mode, bool sync)
{
    int number = mkdir(path, mode) == 0 ? 0 : errno;
    if (number == ENOENT && !(number = slab_folders_make_parent(path, mode, sync)))
        number = mkdir(path, mode) == 0 ? 0 : errno;
    if (number == EEXIST) number = 0;
    return !number && sync ? slab_folders_sync_parent(path) : number;
}

int slab_folders_make_parent(char *path, mode_t mode, bool sync)
{
    char *slash = strrchr(path, '/');
    if (slash == path) return 0;
    *slash = '\0';
    int number = slab_folders_make(path, mode, sync);
    *slash = '/';
    return number;
}
