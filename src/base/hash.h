/* 128-bit XXH3 hashes, and a hash map built on them. */
#ifndef SLAB_BASE_HASH_H
#define SLAB_BASE_HASH_H

#include "base/error.h"

typedef struct slab_hash {
    uint64_t low;
    uint64_t high;
} slab_hash;

slab_hash slab_hash_of(const void *data, size_t size);
/* A hash of `before` followed by `data`. */
slab_hash slab_hash_more(slab_hash before, const void *data, size_t size);
void slab_hash_hex(slab_hash hash, char hex[33]);

static inline bool slab_hash_equal(slab_hash a, slab_hash b)
{
    return a.low == b.low && a.high == b.high;
}

/* Maps byte strings, which it copies, to numbers. Zero-initialise. Lookups alone are thread-safe.
 */
typedef struct slab_dict {
    struct slab_dict_slot *slots;
    size_t capacity;
    size_t count;
} slab_dict;

bool slab_dict_get(const slab_dict *dict, const void *key, size_t size, uint64_t *value);
/* Adds or replaces. */
SLAB_CHECK slab_status slab_dict_put(slab_dict *dict, const void *key, size_t size, uint64_t value,
                                     slab_error *err);
void slab_dict_release(slab_dict *dict);

#endif
