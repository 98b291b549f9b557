/* Temporary files for what is too large for memory and too costly to make again for each read: a
 * decoded chunk, or a chunk table.
 *
 * They have no name, so they go with the process however it ends. They are in $TMPDIR, or if that
 * is unset or is memory, in /var/tmp. Nothing here waits for another task. */
#ifndef SLAB_CACHE_SPILL_H
#define SLAB_CACHE_SPILL_H

#include "base/hash.h"

typedef struct slab_spill slab_spill;
typedef struct slab_spills slab_spills;

/* An empty file. NULL unless there is a disk with twice `size` free. */
slab_spill *slab_spill_new(uint64_t size);
SLAB_CHECK bool slab_spill_write(slab_spill *spill, uint64_t offset, const void *data, size_t size);
/* What was never written reads as zeros. */
SLAB_CHECK slab_status slab_spill_read(const slab_spill *spill, uint64_t offset, void *out,
                                       size_t size, slab_error *err);
/* Drops a reference. Harmless on NULL. */
void slab_spill_release(slab_spill *spill);

/* The finished files of a context, of which the least recently used go first. NULL without memory.
 */
slab_spills *slab_spills_new(void);
void slab_spills_free(slab_spills *spills);
/* Takes a reference of its own. `key` covers the version of the source. */
void slab_spills_add(slab_spills *spills, slab_hash key, slab_spill *spill);
/* A new reference, or NULL. */
slab_spill *slab_spills_find(slab_spills *spills, slab_hash key);
/* Drops the large files, for when the context has nothing to do. */
void slab_spills_trim(slab_spills *spills);

/* Counts `bytes` that are about to be decoded and thrown away for want of a file. Returns how many
 * were before, as far as that is remembered. */
uint64_t slab_spills_count_waste(slab_spills *spills, slab_hash key, uint64_t bytes);

#endif
