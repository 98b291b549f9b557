/* Checking one request of a read. */
#ifndef SLAB_READ_REQUEST_H
#define SLAB_READ_REQUEST_H

#include "read/internal.h"

/* Sets the type and the decoding of a result. */
SLAB_CHECK slab_status slab_request_choose_type(slab_result *result, const slab_var *var,
                                                const slab_request *asked, slab_error *err);
/* `request` is zeroed up to its selection, but for its `op`. */
SLAB_CHECK slab_status slab_request_init(slab_request_state *request, const slab_var_request *given,
                                         slab_error *err);

#endif
