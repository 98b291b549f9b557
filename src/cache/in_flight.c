#include "cache/in_flight.h"

#include "base/pool.h"
#include "base/system.h"

typedef struct slab_in_flight_shard key_shard;

void slab_in_flight_init(slab_in_flight *in_flight)
{
    for (size_t i = 0; i < SLAB_IN_FLIGHT_SHARDS; i++) {
        pthread_mutex_init(&in_flight->shards[i].lock, NULL);
        pthread_cond_init(&in_flight->shards[i].ended, NULL);
    }
}

void slab_in_flight_release(slab_in_flight *in_flight)
{
    for (size_t i = 0; i < SLAB_IN_FLIGHT_SHARDS; i++) {
        pthread_mutex_destroy(&in_flight->shards[i].lock);
        pthread_cond_destroy(&in_flight->shards[i].ended);
    }
}

static key_shard *lock_shard(slab_in_flight *in_flight, slab_hash key)
{
    key_shard *shard = &in_flight->shards[key.high % SLAB_IN_FLIGHT_SHARDS];
    pthread_mutex_lock(&shard->lock);
    return shard;
}

static slab_in_flight_key **locate(key_shard *shard, slab_hash key)
{
    slab_in_flight_key **link = &shard->first;
    while (*link && !slab_hash_equal((*link)->key, key)) link = &(*link)->next;
    return link;
}

bool slab_in_flight_add(slab_in_flight *in_flight, slab_hash key, slab_in_flight_key *ours)
{
    key_shard *shard = lock_shard(in_flight, key);
    slab_in_flight_key **link = locate(shard, key);
    slab_in_flight_key *theirs = *link;
    if (theirs) {
        atomic_store(&theirs->awaited, true);
    } else if (ours) {
        ours->key = key;
        ours->next = NULL;
        *link = ours;
    }
    pthread_mutex_unlock(&shard->lock);
    return theirs != NULL;
}

void slab_in_flight_remove(slab_in_flight *in_flight, slab_in_flight_key *pending)
{
    key_shard *shard = lock_shard(in_flight, pending->key);
    *locate(shard, pending->key) = pending->next;
    if (atomic_load(&pending->awaited)) pthread_cond_broadcast(&shard->ended);
    pthread_mutex_unlock(&shard->lock);
}

/* Waits a short while if `key` is in flight, and tells whether it still is. */
static bool wait_once(slab_in_flight *in_flight, slab_hash key)
{
    key_shard *shard = lock_shard(in_flight, key);
    slab_in_flight_key *pending = *locate(shard, key);
    if (pending) {
        atomic_store(&pending->awaited, true);
        slab_cond_wait_for(&shard->ended, &shard->lock, SLAB_POLL_INTERVAL);
        pending = *locate(shard, key);
    }
    pthread_mutex_unlock(&shard->lock);
    return pending != NULL;
}

slab_status slab_in_flight_wait(slab_in_flight *in_flight, slab_hash key, slab_error *err)
{
    while (wait_once(in_flight, key)) SLAB_TRY(slab_check_cancel(err));
    return SLAB_OK;
}
