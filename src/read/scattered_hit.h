/* A hit on a few elements of a unit in a shared tier, which touches only the lines they are in. */
#ifndef SLAB_READ_SCATTERED_HIT_H
#define SLAB_READ_SCATTERED_HIT_H

#include "read/fetch.h"
#include "read/revalidate.h"

/* Stores the unit's selected elements and sets `*hit`, if they are few and the cache has them. */
SLAB_CHECK slab_status slab_scattered_hit(slab_revalidator *revalidator,
                                          const slab_decode_unit *unit, slab_cache_key *key,
                                          bool *hit, slab_error *err);

#endif
