/* Tiers of decoded data, and the claims that make each unit decode once.
 *
 * A task that needs a unit goes round this loop:
 *
 *   1. slab_cache_peek, holding nothing. A hit ends it.
 *   2. Reserve working memory, then slab_cache_claim:
 *        HIT   use the bytes.
 *        CLAIMED  fetch and decode; then slab_cache_fill and slab_cache_publish.
 *        BYPASS  fetch and decode; no tier wants the unit.
 *        BUSY  give up memory and every other claim, slab_cache_wait, and start again.
 *   3. slab_cache_release, whatever happened. An unpublished claim passes to a waiter.
 *
 * A task may hold several claims at once, but never waits while it holds a claim or a hit. A tier
 * that is full, down or damaged only causes misses, so nothing here fails but by cancellation. */
#ifndef SLAB_CACHE_CACHE_H
#define SLAB_CACHE_CACHE_H

#include "base/budget.h"
#include "base/counters.h"
#include "base/hash.h"
#include "base/version.h"
#include "cache/lines.h"
#include "cache/spill.h"

typedef struct slab_cache slab_cache;

typedef struct slab_cache_options {
    slab_budget *budget; /* the cache becomes its reclaimer */
    slab_counters *counters;
    slab_warner warner;
    uint64_t memory;  /* for decoded data; tables are kept even if this is 0 */
    const char *dir;  /* absolute, or NULL */
    int64_t dir_size; /* -1 for the default */
    const char *memcached;
    double lease_timeout;
} slab_cache_options;

/* Checks the options. Touches no disk or server until a unit is asked for. */
SLAB_CHECK slab_status slab_cache_new(const slab_cache_options *options, slab_cache **out,
                                      slab_error *err);
void slab_cache_free(slab_cache *cache);
/* Gives up what is only worth having while reads go on. */
void slab_cache_trim(slab_cache *cache);
/* Whether any tier holds decoded data. */
bool slab_cache_holds_data(const slab_cache *cache);
slab_spills *slab_cache_spills(const slab_cache *cache);

/* What the bytes of an entry came from. */
typedef struct slab_cache_stamp {
    slab_version version;
    /* The slab_clock at which the object was known to have that version; 0 if that was by another
     * clock. */
    double checked;
} slab_cache_stamp;

typedef enum slab_cache_class {
    SLAB_CACHE_DATA,
    /* A block table, shard index or chunk table. Kept in memory whatever the `memory` option says,
     * as far as the budget allows, evicted after data, and not counted as a hit or a miss. */
    SLAB_CACHE_INDEX,
    /* The same, but its size is known beforehand, and it goes into the shared tiers too. */
    SLAB_CACHE_SHARED_INDEX
} slab_cache_class;

typedef struct slab_cache_key {
    slab_hash key; /* covers the object's url, the unit's place in it and the codec chain */
    /* An entry of another version is a miss, and is replaced. NULL takes any version, and the
     * caller checks the stamp of a hit. */
    const slab_version *version;
    slab_cache_class class;
    size_t size;        /* exact, but 0 for SLAB_CACHE_INDEX */
    bool remote;        /* a miss costs a network request */
    bool cheap;         /* a miss costs little more than a copy: local, with a fast codec */
    bool wanted;        /* a prefetch: keep it even though it has not been seen before */
    uint64_t read_size; /* bytes that the whole read returns, by which scans are told */
    /* The bytes of the unit that the caller will look at; a size of 0 means all. A shared tier
     * copies and checks little more than these, and its HIT may hold no others. */
    size_t need_offset;
    size_t need_size;
} slab_cache_key;

typedef enum slab_cache_outcome {
    SLAB_CACHE_BYPASS,
    SLAB_CACHE_HIT,
    SLAB_CACHE_CLAIMED,
    SLAB_CACHE_BUSY
} slab_cache_outcome;

/* Zero-initialise. */
typedef struct slab_cache_ref {
    slab_cache_outcome outcome;
    /* Of a HIT, until the ref is released: the unit's `size` bytes from `offset`. A table is
     * whole, and aligned to 16 bytes. */
    const uint8_t *data;
    size_t offset;
    size_t size;
    slab_cache_stamp stamp;               /* of a HIT */
    struct slab_memory_entry *entry;      /* the cache's own: pinned by a HIT, or being filled */
    struct slab_cache_claim_state *claim; /* the cache's own */
} slab_cache_ref;

/* Looks in the tiers that need no working memory, and claims nothing. */
bool slab_cache_peek(slab_cache *cache, const slab_cache_key *unit, slab_cache_ref *ref);
/* Looks in every tier, and claims the unit in each if it is in none. Never waits for another task.
 * `spare` is unit->size bytes of the task's memory, which a HIT may point into; NULL for a table.
 */
void slab_cache_claim(slab_cache *cache, const slab_cache_key *unit, uint8_t *spare,
                      slab_cache_ref *ref);
/* Whether a tier could serve some lines of the unit alone. */
bool slab_cache_can_gather(const slab_cache *cache, const slab_cache_key *unit);
/* If so: fills `lines->data` on a hit. That needs no working memory, and fills no other tier. */
bool slab_cache_gather(slab_cache *cache, const slab_cache_key *unit, slab_cache_lines *lines,
                       slab_cache_stamp *stamp);
/* After BUSY: waits until the claim has ended or expired. */
SLAB_CHECK slab_status slab_cache_wait(slab_cache *cache, const slab_cache_key *unit,
                                       slab_error *err);
/* After CLAIMED: the memory tier's own storage for the unit's `size` bytes, or NULL if it has none.
 */
uint8_t *slab_cache_fill(slab_cache *cache, slab_cache_ref *ref, size_t size);
/* After CLAIMED: takes that storage ahead of time, if nothing need be evicted for it. True if it is
 * fresh memory, which slab_cache_fill then has the system provide. */
bool slab_cache_reserve(slab_cache *cache, slab_cache_ref *ref, size_t size);
/* After CLAIMED: offers the unit to every tier and wakes its waiters. `data` is what
 * slab_cache_fill gave, or if that was NULL the task's own copy. It stays readable until the ref is
 * released. */
void slab_cache_publish(slab_cache *cache, slab_cache_ref *ref, const uint8_t *data, size_t size,
                        const slab_cache_stamp *stamp);
/* Empties the ref. Harmless on an empty one. */
void slab_cache_release(slab_cache *cache, slab_cache_ref *ref);

/* Drops a unit from every tier, because what it was decoded from has proved corrupt. */
void slab_cache_forget(slab_cache *cache, const slab_cache_key *unit);

/* The last answer that a store gave, in this process, about the object whose url hashes to
 * `object`. It lets one revalidation serve all of the object's units. Old answers are forgotten. */
bool slab_cache_recall(slab_cache *cache, slab_hash object, slab_cache_stamp *out);
void slab_cache_remember(slab_cache *cache, slab_hash object, const slab_cache_stamp *stamp);

/* The slab_clock of the first call with this key, or if that is forgotten of a later one. */
double slab_cache_first_seen(slab_cache *cache, slab_hash key);

#endif
