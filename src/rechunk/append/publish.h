/* Putting what an append has written into its target. */
#ifndef SLAB_RECHUNK_APPEND_PUBLISH_H
#define SLAB_RECHUNK_APPEND_PUBLISH_H

#include "rechunk/append/append.h"

/* The chunks, which are on disk when it returns. */
SLAB_CHECK slab_status slab_append_publish_chunks(const slab_append *append,
                                                  const slab_writer *writer, slab_error *err);

int64_t slab_append_count_objects(const slab_output *output);
/* Gives the first element of an output's object, and its place in the target's grid. */
void slab_append_locate_object(const slab_output *output, int64_t number, slab_box *object,
                               int64_t *cell);

#endif
