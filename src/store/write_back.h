/* Giving written ranges of files to the disk early, so that the sync at the end has little to do.
 *
 * The call that starts a write sleeps while the disk's queue is full, so a thread of its own makes
 * it. These are hints: one that fails or finds no room is dropped, and the sync covers it. */
#ifndef SLAB_STORE_WRITE_BACK_H
#define SLAB_STORE_WRITE_BACK_H

#include <stdint.h>

typedef struct slab_write_back slab_write_back;

/* NULL without memory, which the others accept. */
slab_write_back *slab_write_back_new(void);
/* A `size` of 0 means to the end of the file. */
void slab_write_back_add(slab_write_back *queue, const char *path, uint64_t offset, uint64_t size);
/* Drops what is left. Does nothing in a forked child. */
void slab_write_back_free(slab_write_back *queue);

#endif
