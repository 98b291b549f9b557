/* A store whose objects come from the caller's functions. */
#ifndef SLAB_STORE_CALLBACK_H
#define SLAB_STORE_CALLBACK_H

#include "store/backend.h"

extern const slab_store_ops slab_callback_store_ops;

/* slab_store_from_callbacks, once the caller's struct has been brought to this version. */
SLAB_CHECK slab_status slab_callback_store_new(const char *name,
                                               const slab_store_callbacks *callbacks, void *arg,
                                               slab_store **out, slab_error *err);

#endif
