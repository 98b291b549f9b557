/* Each service's settings and credentials, and their renewal. */
#ifndef SLAB_STORE_REMOTE_CREDENTIALS_H
#define SLAB_STORE_REMOTE_CREDENTIALS_H

#include "store/remote/remote.h"

/* Settings fit for use, and newer than `refused` unless that is NULL. */
SLAB_CHECK slab_status slab_credentials_get(slab_remote *remote, const slab_service *service,
                                            const slab_credentials *refused, slab_credentials **out,
                                            slab_error *err);
/* The same, but they may have expired. */
SLAB_CHECK slab_status slab_credentials_latest(slab_remote *remote, const slab_service *service,
                                               slab_credentials **out, slab_error *err);
/* The settings without the callback's part, valid as long as `remote`. */
SLAB_CHECK slab_status slab_credentials_fixed(slab_remote *remote, const slab_service *service,
                                              const slab_settings **out, slab_error *err);

#endif
