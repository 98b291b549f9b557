#include "base/hash.h"

#include "base/mem.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

struct slab_dict_slot {
    void *key; /* NULL if the slot is free */
    size_t size;
    uint64_t hash;
    uint64_t value;
};

slab_hash slab_hash_of(const void *data, size_t size)
{
    XXH128_hash_t hash = XXH3_128bits(data, size);
    return (slab_hash){hash.low64, hash.high64};
}

slab_hash slab_hash_more(slab_hash before, const void *data, size_t size)
{
    slab_hash pair[2] = {before, slab_hash_of(data, size)};
    return slab_hash_of(pair, sizeof pair);
}

void slab_hash_hex(slab_hash hash, char hex[33])
{
    snprintf(hex, 33, "%016" PRIx64 "%016" PRIx64, hash.high, hash.low);
}

/* The slot that holds `key`, or the free one where it belongs. */
static struct slab_dict_slot *probe(const slab_dict *dict, const void *key, size_t size,
                                    uint64_t hash)
{
    for (size_t at = hash;; at++) {
        struct slab_dict_slot *slot = &dict->slots[at & (dict->capacity - 1)];
        if (!slot->key) return slot;
        if (slot->hash == hash && slot->size == size &&
            (!size || memcmp(slot->key, key, size) == 0))
            return slot;
    }
}

bool slab_dict_get(const slab_dict *dict, const void *key, size_t size, uint64_t *value)
{
    if (!dict->count) return false;
    const struct slab_dict_slot *slot = probe(dict, key, size, XXH3_64bits(key, size));
    if (slot->key && value) *value = slot->value;
    return slot->key != NULL;
}

static slab_status enlarge(slab_dict *dict, slab_error *err)
{
    slab_dict larger = {.capacity = dict->capacity ? dict->capacity * 2 : 8, .count = dict->count};
    larger.slots = slab_calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots) return slab_fail_memory(err);
    for (size_t i = 0; i < dict->capacity; i++) {
        const struct slab_dict_slot *slot = &dict->slots[i];
        if (slot->key) *probe(&larger, slot->key, slot->size, slot->hash) = *slot;
    }
    slab_free(dict->slots);
    *dict = larger;
    return SLAB_OK;
}

slab_status slab_dict_put(slab_dict *dict, const void *key, size_t size, uint64_t value,
                          slab_error *err)
{
    if (dict->count >= dict->capacity / 4 * 3) SLAB_TRY(enlarge(dict, err));
    uint64_t hash = XXH3_64bits(key, size);
    struct slab_dict_slot *slot = probe(dict, key, size, hash);
    if (!slot->key) {
        *slot = (struct slab_dict_slot){slab_memdup(key, size), size, hash, 0};
        if (!slot->key) return slab_fail_memory(err);
        dict->count++;
    }
    slot->value = value;
    return SLAB_OK;
}

void slab_dict_release(slab_dict *dict)
{
    for (size_t i = 0; i < dict->capacity; i++) slab_free(dict->slots[i].key);
    slab_free(dict->slots);
    *dict = (slab_dict){0};
}
