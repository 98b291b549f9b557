#include "cache_rig.h"

#include <pthread.h>
#include <stdlib.h>

static void count_warning(void *arg, const char *message)
{
    (void)message;
    ((cache_rig *)arg)->warnings++;
}

cache_rig *rig_new(uint64_t budget, slab_cache_options options)
{
    slab_error err;
    cache_rig *rig = calloc(1, sizeof *rig);
    assert_ok(slab_budget_new(budget, &rig->budget, &err));
    options.budget = rig->budget;
    options.counters = &rig->counters;
    options.warner = (slab_warner){count_warning, rig};
    if (options.dir_size == 0) options.dir_size = -1;
    if (options.lease_timeout == 0) options.lease_timeout = 60;
    assert_ok(slab_cache_new(&options, &rig->cache, &err));
    return rig;
}

void rig_free(cache_rig *rig)
{
    slab_cache_free(rig->cache);
    assert_int_equal(rig->wrong, 0);
    assert_int_equal(slab_budget_used(rig->budget), 0);
    slab_budget_free(rig->budget);
    free(rig);
}

const slab_version *rig_edition(int edition)
{
    static const slab_version editions[] = {{7, "a"}, {7, "b"}, {7, "c"}, {7, "d"}};
    return &editions[edition];
}

slab_cache_key rig_unit(uint64_t number, size_t size)
{
    return (slab_cache_key){.key = slab_hash_of(&number, sizeof number),
                            .version = rig_edition(0),
                            .size = size,
                            .remote = true,
                            .read_size = size};
}

void rig_bytes(const slab_cache_key *unit, uint8_t *out)
{
    uint64_t seed = unit->key.low + (uint64_t)unit->version->tag[0];
    for (size_t at = 0; at < unit->size; at += 4000) {
        memset(out + at, (int)(next_random(&seed) & 0xff), SLAB_MIN(4000, unit->size - at));
        memcpy(out + at, &seed, SLAB_MIN(sizeof seed, unit->size - at));
    }
}

void rig_finish(cache_rig *rig, const slab_cache_key *unit, uint8_t *spare, slab_cache_ref *ref)
{
    if (ref->outcome == SLAB_CACHE_HIT) {
        uint8_t *right = malloc(unit->size);
        size_t at = unit->need_offset, size = unit->need_size ? unit->need_size : unit->size;
        rig_bytes(unit, right);
        size_t end = ref->offset + ref->size;
        rig->wrong += ref->offset > at || end < at + size || end > unit->size ||
                      memcmp(ref->data, right + ref->offset, ref->size) != 0;
        free(right);
    } else {
        rig->decodes++;
    }
    if (ref->outcome == SLAB_CACHE_CLAIMED) {
        uint8_t *storage = slab_cache_fill(rig->cache, ref, unit->size);
        if (!storage) storage = spare;
        rig_bytes(unit, storage);
        slab_cache_publish(rig->cache, ref, storage, unit->size,
                           &(slab_cache_stamp){*unit->version, 100});
    }
    slab_cache_release(rig->cache, ref);
}

slab_cache_outcome rig_read(cache_rig *rig, slab_cache_key unit)
{
    uint8_t *spare = malloc(unit.size);
    slab_cache_ref ref = {0};
    while (!slab_cache_peek(rig->cache, &unit, &ref)) {
        slab_cache_claim(rig->cache, &unit, spare, &ref);
        if (ref.outcome != SLAB_CACHE_BUSY) break;
        slab_cache_release(rig->cache, &ref);
        rig->wrong += slab_cache_wait(rig->cache, &unit, NULL) != SLAB_OK;
    }
    slab_cache_outcome outcome = ref.outcome;
    rig_finish(rig, &unit, spare, &ref);
    free(spare);
    return outcome;
}

int rig_read_many(cache_rig *rig, slab_cache_key like, uint64_t first, int count)
{
    int hits = 0;
    for (int i = 0; i < count; i++) {
        like.key = rig_unit(first + (uint64_t)i, 0).key;
        hits += rig_read(rig, like) == SLAB_CACHE_HIT;
    }
    return hits;
}

slab_cache_outcome rig_probe(cache_rig *rig, slab_cache_key unit)
{
    uint8_t *spare = malloc(unit.size);
    slab_cache_ref ref;
    slab_cache_claim(rig->cache, &unit, spare, &ref);
    slab_cache_outcome outcome = ref.outcome;
    slab_cache_release(rig->cache, &ref);
    free(spare);
    return outcome;
}

typedef struct racer {
    pthread_t thread;
    cache_rig *rig;
    slab_cache_key like;
    int count;
    int rounds;
    int direction;
} racer;

static void *race(void *arg)
{
    racer *self = arg;
    for (int i = 0; i < self->count * self->rounds; i++) {
        int number = self->direction ? i % self->count : self->count - 1 - i % self->count;
        rig_read_many(self->rig, self->like, (uint64_t)number, 1);
    }
    return NULL;
}

void rig_race(cache_rig **rigs, int rig_count, slab_cache_key like, int count, int rounds)
{
    racer racers[16];
    for (int i = 0; i < 4 * rig_count; i++) {
        racers[i] = (racer){0, rigs[i / 4], like, count, rounds, i % 4};
        assert_int_equal(pthread_create(&racers[i].thread, NULL, race, &racers[i]), 0);
    }
    for (int i = 0; i < 4 * rig_count; i++) pthread_join(racers[i].thread, NULL);
}
