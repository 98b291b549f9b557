/* A cache with its own budget, and units whose bytes follow from their number and edition. */
#ifndef TESTS_CACHE_RIG_H
#define TESTS_CACHE_RIG_H

#include "check.h"

#include "base/checked.h"
#include "cache/cache.h"

typedef struct cache_rig {
    slab_budget *budget;
    slab_cache *cache;
    slab_counters counters;
    atomic_int warnings;
    atomic_int decodes;
    atomic_int wrong; /* hits with wrong bytes */
} cache_rig;

/* Fills in the budget, the counters, the warner and, where they are 0, the limits. */
cache_rig *rig_new(uint64_t budget, slab_cache_options options);
/* Asserts that no hit was wrong and that the budget is back at zero. */
void rig_free(cache_rig *rig);

/* A remote unit of a small read, in its first edition. */
slab_cache_key rig_unit(uint64_t number, size_t size);
/* A version to point `unit.version` at; `edition` is below 4. */
const slab_version *rig_edition(int edition);
void rig_bytes(const slab_cache_key *unit, uint8_t *out);

/* What a reader does with a ref that is not BUSY: checks a hit or decodes, then releases it. */
void rig_finish(cache_rig *rig, const slab_cache_key *unit, uint8_t *spare, slab_cache_ref *ref);
/* The whole of a reader's loop. May be called from any thread. */
slab_cache_outcome rig_read(cache_rig *rig, slab_cache_key unit);
/* Reads `count` units like `like` from number `first` on, and returns how many hit. */
int rig_read_many(cache_rig *rig, slab_cache_key like, uint64_t first, int count);
/* The outcome of a claim that is released at once. */
slab_cache_outcome rig_probe(cache_rig *rig, slab_cache_key unit);
/* Four threads on each rig read the same `count` units, three forwards and one backwards. */
void rig_race(cache_rig **rigs, int rig_count, slab_cache_key like, int count, int rounds);

#endif
