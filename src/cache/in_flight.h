/* The units that tasks of this process are fetching or decoding now. */
#ifndef SLAB_CACHE_IN_FLIGHT_H
#define SLAB_CACHE_IN_FLIGHT_H

#include "cache/cache.h"

#include <pthread.h>

#define SLAB_IN_FLIGHT_SHARDS 64

typedef struct slab_in_flight_key {
    slab_hash key;
    atomic_bool awaited; /* another task has asked for the unit */
    struct slab_in_flight_key *next;
} slab_in_flight_key;

typedef struct slab_in_flight {
    struct slab_in_flight_shard {
        pthread_mutex_t lock;
        pthread_cond_t ended;
        slab_in_flight_key *first;
    } shards[SLAB_IN_FLIGHT_SHARDS];
} slab_in_flight;

/* `in_flight` is zeroed. */
void slab_in_flight_init(slab_in_flight *in_flight);
void slab_in_flight_release(slab_in_flight *in_flight);

/* True if `key` is in flight, which is then marked as awaited. Otherwise it is added, with `ours`
 * as its node, unless that is NULL. */
bool slab_in_flight_add(slab_in_flight *in_flight, slab_hash key, slab_in_flight_key *ours);
void slab_in_flight_remove(slab_in_flight *in_flight, slab_in_flight_key *pending);
/* Waits until `key` is not in flight. */
SLAB_CHECK slab_status slab_in_flight_wait(slab_in_flight *in_flight, slab_hash key,
                                           slab_error *err);

#endif
