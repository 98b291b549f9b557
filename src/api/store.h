/* The stores that a dataset keeps alive. */
#ifndef SLAB_API_STORE_H
#define SLAB_API_STORE_H

#include "manifest/manifest.h"

typedef struct slab_held_stores {
    slab_store **items;
    size_t count;
    size_t capacity;
} slab_held_stores;

/* Takes a reference to each store of the caller's that `manifest` reads. Release `held` either way.
 */
SLAB_CHECK slab_status slab_held_stores_take(slab_held_stores *held, const slab_manifest *manifest,
                                             slab_error *err);
void slab_held_stores_release(slab_held_stores *held);

#endif
