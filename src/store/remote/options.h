/* storage_options: the names that users of s3fs, gcsfs and adlfs know. */
#ifndef SLAB_STORE_REMOTE_OPTIONS_H
#define SLAB_STORE_REMOTE_OPTIONS_H

#include "store/remote/settings.h"

typedef struct slab_storage_options {
    slab_settings of[SLAB_SERVICE_COUNT];
    double expires;              /* seconds since 1970; 0 for never */
    slab_url_secrets queries;    /* with the hosts that the options name */
    size_t max_concurrency;      /* 0 if not given */
    const char *shared_endpoint; /* an endpoint_url that was given for no service in particular */
    slab_arena arena;
    unsigned endpoint_is_for; /* a bit for each service that the options beside it suggest */
} slab_storage_options;

/* Lays the options in `json` over `options`. For what a callback gave, `only` is its service, and
 * "expires" is allowed; else it is SLAB_SERVICE_COUNT. No message quotes a value. */
SLAB_CHECK slab_status slab_storage_options_parse(slab_storage_options *options, const char *json,
                                                  slab_service_id only, slab_error *err);
void slab_storage_options_release(slab_storage_options *options);

#endif
