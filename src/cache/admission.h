/* Decides which missed units the memory tier keeps.
 *
 * Keeping a unit costs a copy into memory that may be fresh: as much as five hits save on a cheap
 * unit, and little beside a request or a slow codec. So a unit is kept once its misses have cost as
 * much as keeping it would have, which is never far from the best choice in hindsight. Small reads
 * need not wait for that: they are kept on credit, which hits and time pay back and scans use up.
 */
#ifndef SLAB_CACHE_ADMISSION_H
#define SLAB_CACHE_ADMISSION_H

#include "cache/memory.h"

typedef struct slab_admission slab_admission;

/* For a tier of `limit` bytes. NULL if out of memory. Free it with slab_free. */
slab_admission *slab_admission_new(uint64_t limit);
/* Notes a miss and says whether to keep the unit. Takes no lock. */
slab_memory_priority slab_admission_miss(slab_admission *admission, const slab_cache_key *unit);
/* Notes one of a unit's first hits. */
void slab_admission_hit(slab_admission *admission, const slab_cache_key *unit);

#endif
