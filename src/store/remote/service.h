/* The table of services. */
#ifndef SLAB_STORE_REMOTE_SERVICE_H
#define SLAB_STORE_REMOTE_SERVICE_H

#include "store/remote/call.h"

SLAB_CHECK slab_status slab_service_of(const slab_io *io, const char *url, const slab_service **out,
                                       slab_error *err);

#endif
