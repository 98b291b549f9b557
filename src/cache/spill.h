/* Temporary files for what is too large for memory and too costly to make again for each read: a
 * decoded chunk, or a chunk table. */
#ifndef SLAB_CACHE_SPILL_H
#define SLAB_CACHE_SPILL_H

#include "base/hash.h"
#include "base/spill_file.h"

typedef struct slab_spills slab_spills;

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
