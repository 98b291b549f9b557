#include "cache/memory_index.h"

#include "base/mem.h"

typedef struct slab_memory_index_shard index_shard;

void slab_memory_index_init(slab_memory_index *index)
{
    for (index_shard *shard = index->shards; shard < index->shards + SLAB_MEMORY_INDEX_SHARDS;
         shard++) {
        pthread_mutex_init(&shard->lock, NULL);
        shard->buckets = &shard->only_bucket;
        shard->bucket_count = 1;
    }
}

void slab_memory_index_release(slab_memory_index *index)
{
    for (index_shard *shard = index->shards; shard < index->shards + SLAB_MEMORY_INDEX_SHARDS;
         shard++) {
        pthread_mutex_destroy(&shard->lock);
        if (shard->bucket_count > 1) slab_free(shard->buckets);
    }
}

static index_shard *lock_shard(slab_memory_index *index, slab_hash key)
{
    index_shard *shard = &index->shards[key.high % SLAB_MEMORY_INDEX_SHARDS];
    pthread_mutex_lock(&shard->lock);
    return shard;
}

/* The link that points at the entry of `key`, or else the NULL that ends its chain. */
static slab_memory_entry **locate(index_shard *shard, slab_hash key)
{
    slab_memory_entry **link = &shard->buckets[key.low & (shard->bucket_count - 1)];
    while (*link && !slab_hash_equal((*link)->key, key)) link = &(*link)->chain;
    return link;
}

/* Without memory the table stays as it is, which is only slower. */
static void resize(index_shard *shard, size_t bucket_count)
{
    slab_memory_entry **buckets = slab_calloc(bucket_count, sizeof(slab_memory_entry *));
    if (!buckets) return;
    for (size_t i = 0; i < shard->bucket_count; i++) {
        for (slab_memory_entry *entry = shard->buckets[i], *next; entry; entry = next) {
            slab_memory_entry **bucket = &buckets[entry->key.low & (bucket_count - 1)];
            next = entry->chain;
            entry->chain = *bucket;
            *bucket = entry;
        }
    }
    if (shard->bucket_count > 1) slab_free(shard->buckets);
    shard->buckets = buckets;
    shard->bucket_count = bucket_count;
}

slab_memory_entry *slab_memory_index_find(slab_memory_index *index, slab_hash key,
                                          const slab_version *version)
{
    index_shard *shard = lock_shard(index, key);
    slab_memory_entry *entry = *locate(shard, key);
    if (entry && version && !slab_version_equal(version, &entry->stamp.version)) entry = NULL;
    if (entry) atomic_fetch_add(&entry->references, 1);
    pthread_mutex_unlock(&shard->lock);
    return entry;
}

slab_memory_entry *slab_memory_index_add(slab_memory_index *index, slab_memory_entry *entry)
{
    index_shard *shard = lock_shard(index, entry->key);
    slab_memory_entry **link = locate(shard, entry->key);
    slab_memory_entry *replaced = *link;
    entry->chain = replaced ? replaced->chain : NULL;
    *link = entry;
    if (!replaced && ++shard->count > 2 * shard->bucket_count) {
        resize(shard, 2 * shard->bucket_count);
    }
    pthread_mutex_unlock(&shard->lock);
    return replaced;
}

void slab_memory_index_remove(slab_memory_index *index, slab_memory_entry *entry)
{
    index_shard *shard = lock_shard(index, entry->key);
    *locate(shard, entry->key) = entry->chain;
    if (--shard->count < shard->bucket_count / 4) resize(shard, shard->bucket_count / 2);
    pthread_mutex_unlock(&shard->lock);
}
