/* Finds the memory tier's entries by key. Each of its shards has a lock of its own. */
#ifndef SLAB_CACHE_MEMORY_INDEX_H
#define SLAB_CACHE_MEMORY_INDEX_H

#include "cache/memory_blocks.h"

#include <pthread.h>

#define SLAB_MEMORY_INDEX_SHARDS 64

typedef struct slab_memory_index {
    struct slab_memory_index_shard {
        pthread_mutex_t lock;
        slab_memory_entry **buckets;
        size_t bucket_count; /* a power of two */
        size_t count;
        slab_memory_entry *only_bucket; /* so that adding cannot fail */
        char apart[64];                 /* keeps shards on different cache lines */
    } shards[SLAB_MEMORY_INDEX_SHARDS];
} slab_memory_index;

/* `index` is zeroed, and stays where it is. */
void slab_memory_index_init(slab_memory_index *index);
void slab_memory_index_release(slab_memory_index *index);

/* The entry of `key`, with a new reference, or NULL. A NULL `version` takes any. */
slab_memory_entry *slab_memory_index_find(slab_memory_index *index, slab_hash key,
                                          const slab_version *version);
/* Returns the entry that this one replaces, or NULL. */
slab_memory_entry *slab_memory_index_add(slab_memory_index *index, slab_memory_entry *entry);
void slab_memory_index_remove(slab_memory_index *index, slab_memory_entry *entry);

#endif
