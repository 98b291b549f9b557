/* Writing to a file, through short writes and signals. */
#ifndef SLAB_BASE_WRITE_ALL_H
#define SLAB_BASE_WRITE_ALL_H

#include <stddef.h>
#include <stdint.h>

/* Returns 0 or an errno. */
int slab_write_all(int fd, const void *data, size_t size, uint64_t offset);

#endif
