/* Looks through the tiers in order, and holds a unit's claims in all of them as one. */
#include "cache/cache.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/pool.h"
#include "base/system.h"
#include "cache/admission.h"
#include "cache/directory.h"
#include "cache/in_flight.h"
#include "cache/memcached.h"

#define MOST_SHARED 2
#define OVERDUE_SLOTS 1024
/* The pauses, in seconds, between looks at another process's claim. */
#define SHORTEST_PAUSE 0.0005
#define LONGEST_PAUSE 0.02

struct slab_cache {
    slab_counters *counters;
    slab_memory *memory;
    slab_admission *admission; /* NULL if memory holds no data */
    slab_shared *shared[MOST_SHARED];
    size_t shared_count;
    double lease_timeout;
    slab_spills *spills;
    pthread_mutex_t first_seen_lock;
    slab_in_flight in_flight;
    /* Keys whose claim by another process has outlasted a wait. The next claim ignores it. */
    _Atomic uint64_t overdue[OVERDUE_SLOTS];
};

typedef struct slab_cache_claim_state {
    slab_in_flight_key pending;
    slab_memory_priority priority;
    size_t missing; /* how many shared tiers, from the first, lack the unit */
    bool granted[MOST_SHARED];
    double since;
} slab_cache_claim_state;

slab_status slab_cache_new(const slab_cache_options *options, slab_cache **out, slab_error *err)
{
    *out = NULL;
    slab_cache *cache = slab_calloc(1, sizeof *cache);
    if (!cache) return slab_fail_memory(err);
    cache->counters = options->counters;
    cache->lease_timeout = options->lease_timeout;
    slab_in_flight_init(&cache->in_flight);
    pthread_mutex_init(&cache->first_seen_lock, NULL);
    cache->spills = slab_spills_new();
    cache->memory = slab_memory_new(options->budget, options->memory);
    if (options->memory) cache->admission = slab_admission_new(options->memory);

    slab_status rc = SLAB_OK;
    if (!cache->memory || !cache->spills || (options->memory && !cache->admission))
        rc = slab_fail_memory(err);
    if (rc == SLAB_OK && options->dir) {
        rc = slab_directory_new(options, &cache->shared[cache->shared_count], err);
        cache->shared_count += rc == SLAB_OK;
    }
    if (rc == SLAB_OK && options->memcached) {
        rc = slab_memcached_new(options, &cache->shared[cache->shared_count], err);
        cache->shared_count += rc == SLAB_OK;
    }
    if (rc == SLAB_OK) {
        *out = cache;
    } else {
        slab_cache_free(cache);
    }
    return rc;
}

void slab_cache_free(slab_cache *cache)
{
    if (!cache) return;
    for (size_t i = 0; i < cache->shared_count; i++) cache->shared[i]->ops->free(cache->shared[i]);
    slab_memory_free(cache->memory);
    slab_free(cache->admission);
    slab_in_flight_release(&cache->in_flight);
    pthread_mutex_destroy(&cache->first_seen_lock);
    slab_spills_free(cache->spills);
    slab_free(cache);
}

void slab_cache_trim(slab_cache *cache)
{
    for (size_t i = 0; i < cache->shared_count; i++)
        if (cache->shared[i]->ops->trim) cache->shared[i]->ops->trim(cache->shared[i]);
}
bool slab_cache_holds_data(const slab_cache *cache)
{
    return cache->admission || cache->shared_count > 0;
}

slab_spills *slab_cache_spills(const slab_cache *cache)
{
    return cache->spills;
}

/* ---- Looking ---- */

static void count_hit(slab_cache *cache, const slab_cache_key *unit, slab_tier tier)
{
    slab_count(cache->counters, SLAB_COUNT_TIER_HITS + (int)tier, 1);
    slab_count(cache->counters, SLAB_COUNT_TIER_BYTES + (int)tier,
               unit->need_size ? unit->need_size : unit->size);
}

bool slab_cache_peek(slab_cache *cache, const slab_cache_key *unit, slab_cache_ref *ref)
{
    bool is_data = unit->class == SLAB_CACHE_DATA, early;
    if (is_data && !cache->admission) return false;
    slab_memory_entry *entry = slab_memory_find(cache->memory, unit->key, unit->version, &early);
    if (!entry) return false;
    if (is_data && entry->size != unit->size) {
        slab_memory_unpin(cache->memory, entry);
        return false;
    }
    *ref = (slab_cache_ref){SLAB_CACHE_HIT, entry->data, 0, entry->size, entry->stamp, entry, NULL};
    if (is_data) count_hit(cache, unit, SLAB_TIER_MEMORY);
    if (is_data && early) slab_admission_hit(cache->admission, unit);
    return true;
}

bool slab_cache_can_gather(const slab_cache *cache, const slab_cache_key *unit)
{
    return cache->shared_count && cache->shared[0]->ops->gather &&
           slab_cache_line_count(unit->size);
}

bool slab_cache_gather(slab_cache *cache, const slab_cache_key *unit, slab_cache_lines *lines,
                       slab_cache_stamp *stamp)
{
    slab_shared *shared = cache->shared[0];
    if (!shared->ops->gather(shared, unit, lines, stamp)) return false;
    slab_cache_key served = *unit;
    served.need_size = lines->count * SLAB_CACHE_LINE;
    count_hit(cache, &served, shared->ops->tier);
    return true;
}
/* `whole` reads all of the unit, whatever the caller needs of it. */
static bool read_shared(slab_cache *cache, slab_shared *shared, const slab_cache_key *unit,
                        bool whole, uint8_t *spare, slab_cache_ref *ref)
{
    slab_cache_key asked = *unit;
    if (whole || !asked.need_size) asked.need_offset = 0, asked.need_size = unit->size;
    const uint8_t *data = shared->ops->read(shared, &asked, spare, &ref->stamp);
    if (!data) return false;
    ref->outcome = SLAB_CACHE_HIT;
    ref->data = data;
    ref->offset = asked.need_offset;
    ref->size = asked.need_size;
    if (unit->class == SLAB_CACHE_DATA) count_hit(cache, unit, shared->ops->tier);
    return true;
}

/* ---- Claiming ---- */

static void end_claim(slab_cache *cache, slab_cache_claim_state *claim)
{
    for (size_t i = cache->shared_count; i-- > 0;) {
        slab_shared *shared = cache->shared[i];
        if (claim->granted[i]) {
            shared->ops->unclaim(shared, claim->pending.key, slab_clock() - claim->since);
        }
    }
    slab_in_flight_remove(&cache->in_flight, &claim->pending);
    slab_free(claim);
}

static _Atomic uint64_t *overdue_slot(slab_cache *cache, slab_hash key)
{
    return &cache->overdue[key.high % OVERDUE_SLOTS];
}

/* Goes through the shared tiers once the unit is claimed in this process, and leaves the outcome in
 * `ref`. The first tier has just been read if the memory tier does not want the unit. */
static void claim_shared(slab_cache *cache, const slab_cache_key *unit, uint8_t *spare,
                         slab_cache_ref *ref)
{
    slab_cache_claim_state *claim = ref->claim;
    uint64_t marked = unit->key.low;
    bool overdue = atomic_compare_exchange_strong(overdue_slot(cache, unit->key), &marked, 0);
    claim->since = slab_clock();
    for (size_t i = 0; i < cache->shared_count; claim->missing = ++i) {
        slab_shared *shared = cache->shared[i];
        bool fills_above = i > 0 || claim->priority != SLAB_MEMORY_SKIP;
        bool hit = fills_above && read_shared(cache, shared, unit, true, spare, ref);
        if (!hit) {
            slab_shared_claim grant = shared->ops->claim(shared, unit->key);
            if (grant == SLAB_SHARED_TAKEN && !overdue) {
                slab_cache_release(cache, ref);
                ref->outcome = SLAB_CACHE_BUSY;
                return;
            }
            claim->granted[i] = grant == SLAB_SHARED_GRANTED;
            /* The last holder may have published between the look and the claim. */
            hit = claim->granted[i] && read_shared(cache, shared, unit, true, spare, ref);
        }
        if (hit) {
            slab_cache_publish(cache, ref, spare, unit->size, &ref->stamp);
            return;
        }
    }
}

static bool is_shareable(const slab_cache_key *unit)
{
    return unit->class != SLAB_CACHE_INDEX;
}

static void claim_unit(slab_cache *cache, const slab_cache_key *unit, uint8_t *spare,
                       slab_cache_ref *ref)
{
    bool is_data = unit->class == SLAB_CACHE_DATA;
    bool fits = is_data && cache->admission && slab_memory_could_hold(cache->memory, unit->size);
    bool use_shared = is_shareable(unit) && spare && cache->shared_count > 0;
    if (is_data && !fits && !use_shared) return;
    if (slab_in_flight_add(&cache->in_flight, unit->key, NULL)) {
        ref->outcome = SLAB_CACHE_BUSY;
        return;
    }

    slab_memory_priority priority = is_data ? SLAB_MEMORY_SKIP : SLAB_MEMORY_INDEX;
    if (fits) priority = slab_admission_miss(cache->admission, unit);
    if (priority == SLAB_MEMORY_SKIP) {
        if (use_shared && read_shared(cache, cache->shared[0], unit, false, spare, ref)) return;
        if (!use_shared && unit->cheap) return;
    }

    slab_cache_claim_state *claim = slab_calloc(1, sizeof *claim);
    if (!claim) return;
    claim->priority = priority;
    if (slab_in_flight_add(&cache->in_flight, unit->key, &claim->pending)) {
        slab_free(claim);
        ref->outcome = SLAB_CACHE_BUSY;
    } else if (slab_cache_peek(cache, unit, ref)) {
        end_claim(cache, claim);
    } else {
        ref->outcome = SLAB_CACHE_CLAIMED;
        ref->claim = claim;
        if (use_shared) claim_shared(cache, unit, spare, ref);
    }
}

void slab_cache_claim(slab_cache *cache, const slab_cache_key *unit, uint8_t *spare,
                      slab_cache_ref *ref)
{
    *ref = (slab_cache_ref){.outcome = SLAB_CACHE_BYPASS};
    if (slab_cache_peek(cache, unit, ref)) return;
    claim_unit(cache, unit, spare, ref);
    bool missed = ref->outcome == SLAB_CACHE_BYPASS || ref->outcome == SLAB_CACHE_CLAIMED;
    if (missed && unit->class == SLAB_CACHE_DATA && slab_cache_holds_data(cache)) {
        slab_count(cache->counters, SLAB_COUNT_CACHE_MISSES, 1);
    }
}

/* A process that is stopped keeps its claims, so this gives up when a lease would have ended. */
static slab_status wait_shared(slab_cache *cache, slab_hash key, slab_error *err)
{
    double began = slab_clock();
    for (size_t i = 0; i < cache->shared_count; i++) {
        while (cache->shared[i]->ops->is_taken(cache->shared[i], key)) {
            double waited = slab_clock() - began;
            if (waited >= cache->lease_timeout) {
                atomic_store(overdue_slot(cache, key), key.low);
                return SLAB_OK;
            }
            SLAB_TRY(slab_sleep(SLAB_MIN(SHORTEST_PAUSE + waited / 8, LONGEST_PAUSE), err));
        }
    }
    return SLAB_OK;
}

slab_status slab_cache_wait(slab_cache *cache, const slab_cache_key *unit, slab_error *err)
{
    slab_status rc = slab_check_cancel(err);
    if (rc != SLAB_OK) return rc;
    slab_blocking_begin();
    if (slab_in_flight_add(&cache->in_flight, unit->key, NULL)) {
        rc = slab_in_flight_wait(&cache->in_flight, unit->key, err);
    } else if (is_shareable(unit)) {
        rc = wait_shared(cache, unit->key, err);
    }
    slab_blocking_end();
    return rc;
}

/* ---- Filling ---- */

static slab_memory_entry *take_entry(slab_cache *cache, slab_cache_ref *ref, size_t size,
                                     bool may_evict)
{
    slab_cache_claim_state *claim = ref->claim;
    if (!claim) return NULL;
    if (claim->priority == SLAB_MEMORY_SKIP && atomic_load(&claim->pending.awaited)) {
        claim->priority = SLAB_MEMORY_PROBATION;
    }
    if (!ref->entry && claim->priority != SLAB_MEMORY_SKIP) {
        ref->entry = slab_memory_take(cache->memory, claim->priority, size, may_evict);
    }
    return ref->entry;
}

bool slab_cache_reserve(slab_cache *cache, slab_cache_ref *ref, size_t size)
{
    const slab_memory_entry *entry = take_entry(cache, ref, size, false);
    return entry && entry->fresh;
}

uint8_t *slab_cache_fill(slab_cache *cache, slab_cache_ref *ref, size_t size)
{
    slab_memory_entry *entry = take_entry(cache, ref, size, true);
    if (!entry) return NULL;
    slab_memory_blocks_prefault(entry);
    return entry->data;
}

void slab_cache_publish(slab_cache *cache, slab_cache_ref *ref, const uint8_t *data, size_t size,
                        const slab_cache_stamp *stamp)
{
    slab_cache_claim_state *claim = ref->claim;
    if (!claim) return;
    uint8_t *storage = slab_cache_fill(cache, ref, size);
    if (storage && size <= ref->entry->size) {
        if (storage != data && size > 0) memcpy(storage, data, size);
        ref->entry->size = size;
        slab_memory_list(cache->memory, ref->entry, claim->priority, claim->pending.key, stamp);
    }
    slab_record *record =
        claim->missing ? slab_record_new(claim->pending.key, stamp, data, size) : NULL;
    for (size_t i = 0; record && i < claim->missing; i++) {
        cache->shared[i]->ops->write(cache->shared[i], record, data);
    }
    slab_free(record);
    end_claim(cache, claim);
    ref->claim = NULL;
}

void slab_cache_release(slab_cache *cache, slab_cache_ref *ref)
{
    if (ref->entry) slab_memory_unpin(cache->memory, ref->entry);
    if (ref->claim) end_claim(cache, ref->claim);
    *ref = (slab_cache_ref){.outcome = SLAB_CACHE_BYPASS};
}

void slab_cache_forget(slab_cache *cache, const slab_cache_key *unit)
{
    slab_memory_forget(cache->memory, unit->key);
    for (size_t i = 0; i < cache->shared_count; i++) {
        cache->shared[i]->ops->forget(cache->shared[i], unit);
    }
}

/* ---- What stores last said ---- */

/* An answer is kept as an empty table, under a key that no unit has. */
static slab_hash answer_key(slab_hash object)
{
    return slab_hash_more(object, "answer", sizeof "answer");
}

bool slab_cache_recall(slab_cache *cache, slab_hash object, slab_cache_stamp *out)
{
    bool early;
    slab_memory_entry *entry = slab_memory_find(cache->memory, answer_key(object), NULL, &early);
    if (!entry) return false;
    *out = entry->stamp;
    slab_memory_unpin(cache->memory, entry);
    return true;
}

void slab_cache_remember(slab_cache *cache, slab_hash object, const slab_cache_stamp *stamp)
{
    slab_cache_stamp known;
    if (slab_cache_recall(cache, object, &known) && known.checked > stamp->checked) return;
    slab_memory_entry *entry = slab_memory_take(cache->memory, SLAB_MEMORY_INDEX, 0, true);
    if (!entry) return;
    slab_memory_list(cache->memory, entry, SLAB_MEMORY_INDEX, answer_key(object), stamp);
    slab_memory_unpin(cache->memory, entry);
}

double slab_cache_first_seen(slab_cache *cache, slab_hash key)
{
    slab_cache_stamp stamp;
    if (slab_cache_recall(cache, key, &stamp)) return stamp.checked;
    pthread_mutex_lock(&cache->first_seen_lock);
    if (!slab_cache_recall(cache, key, &stamp)) {
        stamp = (slab_cache_stamp){.checked = slab_clock()};
        slab_cache_remember(cache, key, &stamp);
    }
    pthread_mutex_unlock(&cache->first_seen_lock);
    return stamp.checked;
}
