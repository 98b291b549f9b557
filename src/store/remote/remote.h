/* The remote stores.
 *
 * A "call" is one request to a service, with its retries and redirects. The thread that wants it
 * signs each attempt, hands it to the transport, waits, and judges the reply. A service says only
 * how a url becomes a request, and how it lists and writes. */
#ifndef SLAB_STORE_REMOTE_REMOTE_H
#define SLAB_STORE_REMOTE_REMOTE_H

#include "base/checked.h"
#include "store/backend.h"
#include "store/http/download.h"
#include "store/http/transport.h"
#include "store/remote/settings.h"

typedef struct slab_service slab_service;

/* ---- Credentials ---- */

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
    atomic_bool warned_of_ranges;

    pthread_mutex_t lock; /* guards the rest; never held during the callback */
    pthread_cond_t renewed;
    slab_transport *transport;
    struct slab_credentials_slot {
        slab_credentials *current;
        double renew_at;
        bool renewing;
        bool unused; /* `current` was fetched for a request that is yet to be made */
    } slots[SLAB_SERVICE_COUNT + 1];
    slab_dict regions; /* bucket to a name in `options.arena` */
} slab_remote;

SLAB_CHECK slab_status slab_remote_new(const slab_stores_options *options, slab_remote **out,
                                       slab_error *err);
void slab_remote_free(slab_remote *remote);
SLAB_CHECK slab_status slab_remote_transport(slab_remote *remote, slab_transport **out,
                                             slab_error *err);

/* Settings fit for use, and newer than `refused` unless that is NULL. */
SLAB_CHECK slab_status slab_credentials_get(slab_remote *remote, const slab_service *service,
                                            const slab_credentials *refused, slab_credentials **out,
                                            slab_error *err);
/* The same, but they may have expired. */
SLAB_CHECK slab_status slab_credentials_latest(slab_remote *remote, const slab_service *service,
                                               slab_credentials **out, slab_error *err);
/* Azure's settings without the callback's part, valid as long as `remote`. */
SLAB_CHECK slab_status slab_azure_settings(slab_remote *remote, const slab_settings **out,
                                           slab_error *err);
/* Harmless on NULL. */
void slab_credentials_release(slab_credentials *credentials);

/* The query, and any "#user:password", that the user gave for `url` itself; else NULL. */
const char *slab_remote_secret_of(const slab_io *io, const char *url);

/* ---- Calls ---- */

/* Of a reply that is not an object, such as a page of a listing. */
#define SLAB_MAX_REPLY (64 * SLAB_MIB)

typedef struct slab_remote_call {
    slab_transfer transfer; /* first, so that a transfer leads to its call */

    /* The request. Zero-initialise the rest. */
    const slab_io *io;
    const slab_service *service;
    const char *method;
    const char *url;
    slab_buf key;   /* if not empty, the call is about this name under `url` */
    bool on_bucket; /* it goes to the bucket or container of `url` */
    slab_buf query; /* escaped */
    slab_http_body body;
    bool is_cleanup; /* it cleans up: one short attempt, made even after a cancellation */
    const slab_put *condition;
    slab_download download; /* takes the body of a successful reply, if it has an object */

    slab_buf reply; /* any other body */
    char code[64];  /* the service's name for its error */
    bool repeated;  /* an earlier attempt may have taken effect unseen */

    /* Between attempts. */
    enum { SLAB_CALL_FREE, SLAB_CALL_DUE, SLAB_CALL_SENT } stage;
    size_t index;
    slab_credentials *credentials;
    bool anonymous;
    bool refused; /* `credentials` needs renewing */
    bool was_renewed;
    bool stalled;
    char region[40];
    char *location;
    int redirects;
    int failures;
    double wasted; /* seconds since the last progress */
    double due;
    uint64_t received;
    uint64_t furthest;
} slab_remote_call;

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

/* After an attempt: a failure, or success with the call's stage set to free or due. */
SLAB_CHECK slab_status slab_remote_classify_reply(slab_remote_call *call, slab_error *err);
/* The error for a reply that retrying will not mend, or SLAB_OK if the call may take it as success.
 */
SLAB_CHECK slab_status slab_remote_error(const slab_remote_call *call, slab_error *err);

/* ---- Services ---- */

/* One page of a listing. */
typedef struct slab_remote_page {
    const char *prefix; /* of the keys wanted */
    size_t skip;        /* bytes of each key that name the folder listed */
    bool recursive;
    slab_buf token; /* the page to get, and then the next; empty at both ends */
    slab_listing *out;
    char most[24]; /* names to ask for; empty for the server's choice */
} slab_remote_page;

/* A key that ends in a slash is a folder. */
SLAB_CHECK slab_status slab_remote_page_add(slab_remote_page *page, const char *key,
                                            slab_error *err);

struct slab_service {
    slab_service_id id;
    const char *name;
    /* Completes the settings from variables and files. May be NULL. */
    slab_status (*configure)(slab_settings *settings, slab_arena *arena, slab_error *err);
    /* Sets the URL of the call's request, adds the service's headers and signs. */
    slab_status (*address)(slab_remote_call *call, slab_error *err);
    /* The rest are NULL for plain HTTP. */
    void (*ask_page)(const slab_remote_page *page, slab_buf *query);
    slab_status (*read_page)(const slab_buf *reply, slab_remote_page *page, slab_error *err);
    /* Takes a call with all but its method set, and gives the new object's tag in its reply. */
    slab_status (*put)(slab_remote_call *call, slab_error *err);
    /* Adds to `url` what else decides which object a url names. */
    slab_hash (*identify)(const slab_settings *settings, slab_hash url);
};

extern const slab_service slab_http_service, slab_s3_service, slab_gcs_service, slab_azure_service;

SLAB_CHECK slab_status slab_service_of(const slab_io *io, const char *url, const slab_service **out,
                                       slab_error *err);

/* A url taken apart. Only `key`, which is empty for a bucket, ends in a NUL. */
typedef struct slab_remote_place {
    const char *bucket;
    int bucket_size;
    const char *key;
} slab_remote_place;

slab_remote_place slab_remote_place_of(const slab_service *service, const char *url);

/* For `address`: these append to the wire's URL. */
void slab_remote_call_add_endpoint(slab_remote_call *call, const char *endpoint);
void slab_remote_call_add_bucket(slab_remote_call *call);
void slab_remote_call_add_key(slab_remote_call *call, const char *keep);
/* The call's query and the user's. Says whether the user gave one. */
bool slab_remote_call_add_queries(slab_remote_call *call);
void slab_remote_call_add_conditions(slab_remote_call *call);

/* Learns the bucket's region from a refusal. True if it is not the one that the call used. */
bool slab_s3_reroute(slab_remote_call *call);

/* Objects longer than this go up in parts, side by side. */
#define SLAB_MULTIPART_THRESHOLD (32 * SLAB_MIB)

size_t slab_remote_upload_part_count(const slab_remote_call *whole);
/* Sends the body of `whole` in parts. `name` makes the query of a part; `finish` may be NULL. */
SLAB_CHECK slab_status slab_remote_upload_parts(
    const slab_remote_call *whole, void (*name)(void *arg, slab_remote_call *part),
    slab_status (*finish)(void *, slab_remote_call *, slab_error *), void *arg, slab_error *err);

slab_status slab_remote_list(const slab_io *io, const char *url, const char *start, bool recursive,
                             slab_listing *out, slab_error *err);
slab_status slab_remote_put(const slab_io *io, const char *url, const slab_put *put,
                            slab_error *err);
slab_status slab_remote_remove(const slab_io *io, const char *url, bool tree, slab_error *err);

#endif
