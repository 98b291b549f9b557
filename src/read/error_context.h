/* Saying in a message where a read failed. */
#ifndef SLAB_READ_ERROR_CONTEXT_H
#define SLAB_READ_ERROR_CONTEXT_H

#include "read/open_object.h"

/* Names the source, the array and, unless NULL, the cell in the message of a failure. */
slab_status slab_read_add_context(const slab_part_read *part_read, const slab_open_object *opened,
                                  const int64_t *cell, slab_status rc, slab_error *err);

#endif
