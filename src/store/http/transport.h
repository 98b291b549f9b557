/* One thread that runs HTTP exchanges through libcurl. It knows nothing of
 * retries, redirects or services: the threads that wait for it see to those. */
#ifndef SLAB_STORE_HTTP_TRANSPORT_H
#define SLAB_STORE_HTTP_TRANSPORT_H

#include "store/http/transfer.h"

/* At most this many of a context's exchanges run at once, and at most a quarter of the limit on
 * open files. */
#define SLAB_MAX_TRANSFERS 256

typedef struct slab_transport slab_transport;

/* It runs at `most` so many exchanges at once. */
SLAB_CHECK slab_status slab_transport_new(size_t most, slab_transport **out, slab_error *err);
/* No transfer may be outstanding. Harmless on NULL. */
void slab_transport_free(slab_transport *transport);

void slab_transport_submit(slab_transport *transport, slab_transfer *transfer,
                           slab_transport_waiter *waiter);
size_t slab_transport_outstanding(const slab_transport *transport);
/* Makes a transfer finish soon. It must still be collected. */
void slab_transport_cancel(slab_transport *transport, slab_transfer *transfer);
/* A finished transfer, or NULL if none comes within `seconds`. */
slab_transfer *slab_transport_collect(slab_transport *transport, slab_transport_waiter *waiter,
                                      double seconds);
#endif
