/* What the remote stores of a context share: options, credentials and the transport. */
#ifndef SLAB_STORE_REMOTE_REMOTE_H
#define SLAB_STORE_REMOTE_REMOTE_H

#include "store/backend.h"
#include "store/http/transports.h"
#include "store/remote/options.h"

typedef struct slab_service slab_service;

/* One service's settings at one time: options, callback, variables and files merged. Immutable. */
typedef struct slab_credentials {
    atomic_size_t references;
    slab_storage_options options; /* owns what the callback, variables and files gave */
    slab_settings *settings;
    bool trust_is_folder;
    double made; /* on the wall clock */
} slab_credentials;

typedef struct slab_remote {
    slab_stores_options given;
    slab_storage_options options;
    unsigned fork_generation;
    atomic_bool ever_answered;
    atomic_bool has_written;
    atomic_bool warned_of_ranges;

    pthread_mutex_t lock; /* guards the rest; never held during the callback */
    pthread_cond_t renewed;
    slab_transports transports;
    struct slab_credentials_slot {
        slab_credentials *current;
        double renew_at;
        bool renewing;
        bool unused;             /* `current` was fetched for a request that is yet to be made */
        slab_credentials *fixed; /* see slab_credentials_fixed */
    } slots[SLAB_SERVICE_COUNT];
    slab_dict regions; /* bucket to a name in `options.arena` */
} slab_remote;

SLAB_CHECK slab_status slab_remote_new(const slab_stores_options *options, slab_remote **out,
                                       slab_error *err);
void slab_remote_free(slab_remote *remote);
SLAB_CHECK slab_status slab_remote_transport(slab_remote *remote, slab_transport **out,
                                             slab_error *err);

/* Fails in a forked child, which must make its own. */
SLAB_CHECK slab_status slab_remote_check_process(const slab_remote *remote, slab_error *err);
/* Harmless on NULL. */
void slab_credentials_release(slab_credentials *credentials);

/* The query, and any "#user:password", that the user gave for `url` itself; else NULL. */
const char *slab_remote_secret_of(const slab_io *io, const char *url);

/* Whether the caller named the host or bucket of `url`, as a source, a target or in the options. */
bool slab_remote_is_allowed(const slab_io *io, const char *url);
/* The query to send for `url`, which may end in "#user:password"; else NULL. */
const char *slab_remote_query_of(const slab_io *io, const slab_settings *settings, const char *url);

#endif
