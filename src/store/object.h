/* What objects of all stores share: references, the pinned version and checks of ranges. */
#ifndef SLAB_STORE_OBJECT_H
#define SLAB_STORE_OBJECT_H

#include "store/backend.h"

/* The failures that all stores word alike. */
slab_status slab_object_fail_changed(const slab_object *object, slab_error *err);
slab_status slab_object_fail_truncated(const char *url, uint64_t size, uint64_t needed,
                                       slab_error *err);
slab_status slab_object_fail_too_long(const char *url, uint64_t limit, slab_error *err);

#endif
