/* The memory tier.
 *
 * New data is on probation, in a first-in first-out queue. What was hit by the time it reaches the
 * end moves to the protected queue if that has room; what proves its worth by missing again goes
 * there at once. Evictions come from the first queue while it holds more than a tenth, so a scan
 * only displaces itself. Tables have a queue of their own, which is evicted last. A hit takes one
 * shard's lock and moves nothing. */
#ifndef SLAB_CACHE_MEMORY_H
#define SLAB_CACHE_MEMORY_H

#include "cache/memory_blocks.h"

typedef struct slab_memory slab_memory;

typedef enum slab_memory_priority {
    SLAB_MEMORY_SKIP,
    SLAB_MEMORY_PROBATION,
    SLAB_MEMORY_PROTECTED,
    SLAB_MEMORY_INDEX
} slab_memory_priority;

/* Becomes the budget's reclaimer. `limit` bounds data alone. NULL if out of memory. */
slab_memory *slab_memory_new(slab_budget *budget, uint64_t limit);
void slab_memory_free(slab_memory *memory);

bool slab_memory_could_hold(const slab_memory *memory, size_t size);

/* A pinned entry, or NULL. `*early` tells whether this is one of the entry's first few hits. */
slab_memory_entry *slab_memory_find(slab_memory *memory, slab_hash key, const slab_version *version,
                                    bool *early);
/* A pinned entry of `size` bytes for the caller to fill, or NULL. */
slab_memory_entry *slab_memory_take(slab_memory *memory, slab_memory_priority priority, size_t size,
                                    bool may_evict);
/* Lets others find a filled entry. It stays pinned. */
void slab_memory_list(slab_memory *memory, slab_memory_entry *entry, slab_memory_priority priority,
                      slab_hash key, const slab_cache_stamp *stamp);
void slab_memory_unpin(slab_memory *memory, slab_memory_entry *entry);
void slab_memory_forget(slab_memory *memory, slab_hash key);

#endif
