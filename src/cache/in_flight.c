#include "cache/in_flight.h"

#include "base/pool.h"
#include "base/system.h"

typedef struct slab_flight_shard flight_shard;

void slab_flights_init(slab_flights *flights)
{
    for (size_t i = 0; i < SLAB_FLIGHT_SHARDS; i++) {
        pthread_mutex_init(&flights->shards[i].lock, NULL);
        pthread_cond_init(&flights->shards[i].ended, NULL);
    }
}

void slab_flights_release(slab_flights *flights)
{
    for (size_t i = 0; i < SLAB_FLIGHT_SHARDS; i++) {
        pthread_mutex_destroy(&flights->shards[i].lock);
        pthread_cond_destroy(&flights->shards[i].ended);
    }
}

static flight_shard *lock_shard(slab_flights *flights, slab_hash key)
{
    flight_shard *shard = &flights->shards[key.high % SLAB_FLIGHT_SHARDS];
    pthread_mutex_lock(&shard->lock);
    return shard;
}

static slab_flight **locate(flight_shard *shard, slab_hash key)
{
    slab_flight **link = &shard->first;
    while (*link && !slab_hash_equal((*link)->key, key)) link = &(*link)->next;
    return link;
}

bool slab_flights_join(slab_flights *flights, slab_hash key, slab_flight *ours)
{
    flight_shard *shard = lock_shard(flights, key);
    slab_flight **link = locate(shard, key);
    slab_flight *theirs = *link;
    if (theirs) {
        atomic_store(&theirs->joined, true);
    } else if (ours) {
        ours->key = key;
        ours->next = NULL;
        *link = ours;
    }
    pthread_mutex_unlock(&shard->lock);
    return theirs != NULL;
}

void slab_flights_end(slab_flights *flights, slab_flight *flight)
{
    flight_shard *shard = lock_shard(flights, flight->key);
    *locate(shard, flight->key) = flight->next;
    if (atomic_load(&flight->joined)) pthread_cond_broadcast(&shard->ended);
    pthread_mutex_unlock(&shard->lock);
}

/* Waits a short while if `key` is in flight, and tells whether it still is. */
static bool wait_once(slab_flights *flights, slab_hash key)
{
    flight_shard *shard = lock_shard(flights, key);
    slab_flight *flight = *locate(shard, key);
    if (flight) {
        atomic_store(&flight->joined, true);
        slab_cond_wait_for(&shard->ended, &shard->lock, SLAB_POLL_INTERVAL);
        flight = *locate(shard, key);
    }
    pthread_mutex_unlock(&shard->lock);
    return flight != NULL;
}

slab_status slab_flights_wait(slab_flights *flights, slab_hash key, slab_error *err)
{
    while (wait_once(flights, key)) SLAB_TRY(slab_check_cancel(err));
    return SLAB_OK;
}
