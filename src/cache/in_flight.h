/* The units that tasks of this process are fetching or decoding now. */
#ifndef SLAB_CACHE_IN_FLIGHT_H
#define SLAB_CACHE_IN_FLIGHT_H

#include "cache/cache.h"

#include <pthread.h>

#define SLAB_FLIGHT_SHARDS 64

typedef struct slab_flight {
    slab_hash key;
    atomic_bool joined; /* another task has asked for the unit */
    struct slab_flight *next;
} slab_flight;

typedef struct slab_flights {
    struct slab_flight_shard {
        pthread_mutex_t lock;
        pthread_cond_t ended;
        slab_flight *first;
    } shards[SLAB_FLIGHT_SHARDS];
} slab_flights;

/* `flights` is zeroed. */
void slab_flights_init(slab_flights *flights);
void slab_flights_release(slab_flights *flights);

/* True if `key` is in flight, which is then marked as joined. Otherwise `ours`, unless it is NULL,
 * becomes the flight of `key`. */
bool slab_flights_join(slab_flights *flights, slab_hash key, slab_flight *ours);
void slab_flights_end(slab_flights *flights, slab_flight *flight);
/* Waits until `key` is not in flight. */
SLAB_CHECK slab_status slab_flights_wait(slab_flights *flights, slab_hash key, slab_error *err);

#endif
