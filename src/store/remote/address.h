/* What all services share in turning a url into a request. */
#ifndef SLAB_STORE_REMOTE_ADDRESS_H
#define SLAB_STORE_REMOTE_ADDRESS_H

#include "store/remote/call.h"

/* A url taken apart. Only `key`, which is empty for a bucket, ends in a NUL. */
typedef struct slab_remote_place {
    const char *bucket;
    int bucket_size;
    const char *key;
} slab_remote_place;

slab_remote_place slab_remote_place_of(const slab_service *service, const char *url);

/* For `address`: these append to the request's URL. */
void slab_remote_call_add_endpoint(slab_remote_call *call, const char *endpoint);
void slab_remote_call_add_bucket(slab_remote_call *call);
void slab_remote_call_add_key(slab_remote_call *call, const char *keep);
/* The call's query and the user's. Says whether the user gave one. */
bool slab_remote_call_add_queries(slab_remote_call *call);
void slab_remote_call_add_conditions(slab_remote_call *call);
/* False if a token from the environment or the callback would go to an endpoint that may be another
 * service's: the options suggest so, or only a source says that this service is meant. */
bool slab_remote_call_may_send_token(const slab_remote_call *call);

#endif
