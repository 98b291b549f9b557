/* What objects of all stores share: references, the pinned version and checks of ranges. */
#ifndef SLAB_STORE_OBJECT_H
#define SLAB_STORE_OBJECT_H

#include "store/backend.h"

/* The failures that all stores word alike. */
slab_status slab_object_fail_changed(const slab_object *object, slab_error *err);
slab_status slab_object_fail_truncated(const char *url, uint64_t size, uint64_t needed,
                                       slab_error *err);
slab_status slab_object_fail_too_long(const char *url, uint64_t limit, slab_error *err);

/* Equal for ETags that differ only in their quotes. */
uint64_t slab_object_etag_hash(const char *etag);
/* Counts and traces ranges that have been read, each as a request. */
void slab_object_count_ranges(const slab_object *object, const slab_range *ranges, size_t count);
/* A `read` for an object whose `memory` is set. */
slab_status slab_object_read_memory(slab_object *object, const slab_range *ranges, size_t count,
                                    slab_error *err);

#endif
