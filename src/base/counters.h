/* A context's statistics. Each thread adds to one of several copies, so cores share no line. */
#ifndef SLAB_BASE_COUNTERS_H
#define SLAB_BASE_COUNTERS_H

#include <stdatomic.h>
#include <stdint.h>

typedef enum slab_counter {
    SLAB_COUNT_REQUESTS, /* this and the next three are counted by stores */
    SLAB_COUNT_BYTES_FETCHED,
    SLAB_COUNT_BYTES_WRITTEN,
    SLAB_COUNT_RETRIES,
    SLAB_COUNT_BYTES_DECODED, /* by the reader */
    SLAB_COUNT_CACHE_MISSES,  /* the rest by the cache */
    SLAB_COUNT_TIER_HITS,     /* plus a slab_tier */
    SLAB_COUNT_TIER_BYTES = SLAB_COUNT_TIER_HITS + 3,
    SLAB_COUNTER_COUNT = SLAB_COUNT_TIER_BYTES + 3
} slab_counter;

#define SLAB_COUNTER_COPIES 64

/* Zero-initialise. */
typedef struct slab_counters {
    _Atomic uint64_t copies[SLAB_COUNTER_COPIES][24]; /* padded to keep copies a line apart */
} slab_counters;

/* `counters` may be NULL. */
void slab_count(slab_counters *counters, int counter, uint64_t amount);
uint64_t slab_counted(slab_counters *counters, int counter);

#endif
