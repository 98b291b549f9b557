/* Local files that are written in place, which stores do not offer. */
#ifndef SLAB_STORE_FILE_IO_H
#define SLAB_STORE_FILE_IO_H

#include "base/error.h"

/* Opens for reading and writing, with more of open's `flags`. O_CREAT creates folders too. */
SLAB_CHECK slab_status slab_file_open(char *path, int flags, int *fd, slab_error *err);
SLAB_CHECK slab_status slab_file_write(int fd, const char *path, const void *data, size_t size,
                                       uint64_t offset, slab_error *err);
/* Closes `fd` unless it is negative. Returns `rc`, or if that is SLAB_OK how closing went. */
SLAB_CHECK slab_status slab_file_close(int fd, const char *path, slab_status rc, slab_error *err);
/* Creates folders as needed. */
SLAB_CHECK slab_status slab_file_move(const char *from, char *to, slab_error *err);

/* Starts writing a range of a file to disk; to its end if `size` is 0. It may sleep: see
 * write_back.h. */
void slab_file_write_back(const char *path, uint64_t offset, uint64_t size);
/* Waits until all that was written to the file system of a local `url` is on disk. */
SLAB_CHECK slab_status slab_file_system_sync(const char *url, slab_error *err);

#endif
