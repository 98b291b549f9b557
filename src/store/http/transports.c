#include "store/http/transports.h"

#include "base/checked.h"

#include <sys/resource.h>

/* Receiving a byte takes about a third as long as decoding what it holds. */
#define THREADS_PER_TRANSPORT 3
/* Up to this many requests stay with one thread, whose connections they can reuse. */
#define LIGHT_LOAD 8

static void share_out(slab_transports *transports, size_t threads, size_t concurrency)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    size_t all = SLAB_MIN(concurrency ? concurrency : SLAB_MAX_TRANSFERS, SLAB_MAX_TRANSFERS);
    all = SLAB_MAX(SLAB_MIN(files.rlim_cur / 4, all), 1);
    size_t most =
        SLAB_MIN(threads / THREADS_PER_TRANSPORT, all * SLAB_MAX_TRANSPORTS / SLAB_MAX_TRANSFERS);
    transports->most = SLAB_MAX(most, 1);
    transports->exchanges = all / transports->most;
}

slab_status slab_transports_choose(slab_transports *transports, size_t threads, size_t concurrency,
                                   slab_transport **out, slab_error *err)
{
    if (!transports->most) share_out(transports, threads, concurrency);
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < transports->count && least >= LIGHT_LOAD; i++) {
        size_t load = slab_transport_outstanding(transports->started[i]);
        if (load < least) *out = transports->started[i], least = load;
    }
    if (least < LIGHT_LOAD || transports->count == transports->most) return SLAB_OK;
    slab_transport *further;
    slab_status rc =
        slab_transport_new(transports->exchanges, &further, transports->count ? NULL : err);
    if (rc == SLAB_OK) *out = transports->started[transports->count++] = further;
    /* Without room for another thread, those that run carry on. */
    if (rc != SLAB_OK && transports->count) transports->most = transports->count;
    return transports->count ? SLAB_OK : rc;
}

void slab_transports_release(slab_transports *transports)
{
    while (transports->count) slab_transport_free(transports->started[--transports->count]);
}
