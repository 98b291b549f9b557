/* Cutting a request into the parts of its variable.
 *
 * Files whose steps alternate are joined as many short parts. Those of one stored array are read
 * as one selection, so that its chunks are not decoded once for each. */
#ifndef SLAB_READ_PARTS_H
#define SLAB_READ_PARTS_H

#include "read/internal.h"

/* From a task: adds a task for each stored array that the request touches. */
SLAB_CHECK slab_status slab_parts_read(slab_request_state *request, slab_error *err);

#endif
