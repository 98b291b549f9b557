/* A tier that processes share. Each implementation begins with this struct. Its functions may be
 * called from any thread, and treat every failure as a miss. */
#ifndef SLAB_CACHE_SHARED_H
#define SLAB_CACHE_SHARED_H

#include "cache/record.h"

typedef struct slab_shared slab_shared;

typedef enum slab_shared_claim {
    SLAB_SHARED_GRANTED,
    SLAB_SHARED_TAKEN,      /* by another process or context */
    SLAB_SHARED_UNAVAILABLE /* the tier cannot say */
} slab_shared_claim;

typedef struct slab_shared_ops {
    slab_tier tier;
    /* Copies and checks the slab_record_span of the unit. It goes to the start of `out`, so that
     * one hit after another passes through the same lines of the CPU's cache. Returns the first
     * needed byte, or NULL. */
    const uint8_t *(*read)(slab_shared *shared, const slab_cache_key *unit, uint8_t *out,
                           slab_cache_stamp *stamp);
    void (*write)(slab_shared *shared, const slab_record *record, const uint8_t *data);
    void (*forget)(slab_shared *shared, const slab_cache_key *unit);
    /* The caller has `key` in flight, so no other thread of the context claims it. */
    slab_shared_claim (*claim)(slab_shared *shared, slab_hash key);
    /* `held` is for how many seconds. */
    void (*unclaim)(slab_shared *shared, slab_hash key, double held);
    bool (*is_taken)(slab_shared *shared, slab_hash key);
    void (*free)(slab_shared *shared);
    /* Both are NULL unless the tier can serve lines alone. */
    bool (*gather)(slab_shared *shared, const slab_cache_key *unit, slab_cache_lines *lines,
                   slab_cache_stamp *stamp);
    void (*trim)(slab_shared *shared);
} slab_shared_ops;

struct slab_shared {
    const slab_shared_ops *ops;
};

#endif
