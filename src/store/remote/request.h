/* Sending calls and waiting for them. */
#ifndef SLAB_STORE_REMOTE_REQUEST_H
#define SLAB_STORE_REMOTE_REQUEST_H

#include "store/remote/call.h"

/* Succeeds on a 2xx reply. Release the call either way. */
SLAB_CHECK slab_status slab_remote_call_run(slab_remote_call *call, slab_error *err);
void slab_remote_call_release(slab_remote_call *call);

/* Many calls, a window of them in flight at a time. The first failure ends them all. */
typedef struct slab_remote_batch {
    size_t count;
    /* Fills in call->index of the batch. Called in order. */
    void (*prepare)(void *arg, slab_remote_call *call);
    /* Takes a call that succeeded. May be NULL. */
    slab_status (*finish)(void *arg, slab_remote_call *call, slab_error *err);
    void *arg;
} slab_remote_batch;

SLAB_CHECK slab_status slab_remote_batch_run(const slab_remote_batch *batch, slab_error *err);

#endif
