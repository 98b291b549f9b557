/* The secret parts of URLs. store.h declares what other layers use. */
#ifndef SLAB_STORE_URL_SECRETS_H
#define SLAB_STORE_URL_SECRETS_H

#include "store/store.h"

/* Adds to `before` the parameters that may choose an object: all but those of a known signature. */
slab_hash slab_url_secrets_identity(slab_hash before, const char *query);

#endif
