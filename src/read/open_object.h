/* Open objects, shared by the tasks that read them. */
#ifndef SLAB_READ_OPEN_OBJECT_H
#define SLAB_READ_OPEN_OBJECT_H

#include "read/internal.h"

/* An open object. */
typedef struct slab_open_object {
    atomic_int references;
    slab_part_read *part_read;
    slab_object *object;
    slab_hash name;
    bool remote;
    bool optional; /* if it does not exist, its cell is fill */
    bool in_memory;
    atomic_bool current; /* the pinned version is known to be new enough */
    slab_store_costs costs;
    void *held; /* the bytes of an object that was copied */
} slab_open_object;

/* Where stored bytes are. */
typedef struct slab_chunk_location {
    slab_open_object *opened;
    uint64_t offset;
    uint64_t length; /* SLAB_WHOLE_OBJECT while a remote object's size is unknown */
    uint32_t filter_mask;
} slab_chunk_location;

SLAB_CHECK slab_status slab_open_object_new(slab_part_read *part_read, const char *url,
                                            const slab_version *version, slab_open_object **out,
                                            slab_error *err);
/* The map's blob. */
SLAB_CHECK slab_status slab_open_object_blob(slab_part_read *part_read, slab_open_object **out,
                                             slab_error *err);
SLAB_CHECK slab_status slab_open_object_copy(slab_part_read *part_read, const void *data,
                                             size_t size, slab_open_object **out, slab_error *err);
slab_open_object *slab_open_object_retain(slab_open_object *opened);
void slab_open_object_close(slab_open_object *opened);
/* Whether `*rc` says that an optional object does not exist. If some of the object has been used
 * already, it makes that SLAB_ERR_CHANGED instead. */
bool slab_open_object_absent(slab_open_object *opened, slab_status *rc, slab_error *err);
/* Replaces a length of SLAB_WHOLE_OBJECT; if the size is not known yet, only with `ask`. */
SLAB_CHECK slab_status slab_chunk_location_measure(slab_chunk_location *location, bool ask,
                                                   slab_error *err);
/* Reads the first `capacity` bytes at a location, or all there are, and measures it. */
SLAB_CHECK slab_status slab_chunk_location_head(slab_chunk_location *location, size_t capacity,
                                                void *out, size_t *got, slab_error *err);

#endif
