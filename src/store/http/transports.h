/* A context's transfer threads. One core's TLS and copying would bound its bandwidth, so further
 * threads start as the load calls for them, each with its share of the exchanges. */
#ifndef SLAB_STORE_HTTP_TRANSPORTS_H
#define SLAB_STORE_HTTP_TRANSPORTS_H

#include "store/http/transport.h"

#define SLAB_MAX_TRANSPORTS 8

/* Zero-initialise. The caller does the locking. */
typedef struct slab_transports {
    slab_transport *started[SLAB_MAX_TRANSPORTS];
    size_t count;
    size_t most;
    size_t exchanges; /* of each */
} slab_transports;

/* The one to give a batch of requests to. `threads` compute. `concurrency` lowers the limit on
 * exchanges, unless it is 0. */
SLAB_CHECK slab_status slab_transports_choose(slab_transports *transports, size_t threads,
                                              size_t concurrency, slab_transport **out,
                                              slab_error *err);
void slab_transports_release(slab_transports *transports);

#endif
