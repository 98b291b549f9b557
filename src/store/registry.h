/* The stores that the caller has made, by name.
 *
 * The table belongs to the process, not to a context, so a dataset finds its stores wherever it is
 * joined or restored. A forked child keeps it. */
#ifndef SLAB_STORE_REGISTRY_H
#define SLAB_STORE_REGISTRY_H

#include "base/hash.h"

struct slab_store {
    slab_store_callbacks callbacks; /* of a memory store, only `release` */
    void *arg;
    const void *data; /* of a memory store */
    size_t size;
    /* The registry's own. */
    size_t references;
    slab_store *next;
    char *url; /* "scheme://name", and for a memory store its one key */
};

/* Adds a copy of `model` under `url`, with one reference. If a store has that name already, gives a
 * reference to it instead. Unless `model` is added, its `release` is run. A NULL `url` means that
 * memory ran out. */
SLAB_CHECK slab_status slab_registry_add(const slab_store *model, const char *url, slab_store **out,
                                         slab_error *err);
/* A reference to the store that `url` is in, or NULL. */
slab_store *slab_registry_find(const char *url);
/* The same, or an error that cannot be taken for an absent object. */
SLAB_CHECK slab_status slab_registry_require(const char *url, slab_store **out, slab_error *err);
/* Drops a reference. Harmless on NULL. */
void slab_registry_drop(slab_store *store);
bool slab_registry_is_empty(void);

#endif
