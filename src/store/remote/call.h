/* One request to a service, with its retries and redirects.
 *
 * The thread that wants it signs each attempt, hands it to the transport, waits, and classifies the
 * reply. A service says only how a url becomes a request, and how it lists, writes and copies. */
#ifndef SLAB_STORE_REMOTE_CALL_H
#define SLAB_STORE_REMOTE_CALL_H

#include "base/checked.h"
#include "store/http/download.h"
#include "store/remote/remote.h"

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
    const char *copy_from;  /* a url of the same service, in place of a body */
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

/* One page of a listing. */
typedef struct slab_remote_page {
    const char *prefix; /* of the keys wanted */
    size_t skip;        /* bytes of each key that name the folder listed */
    bool recursive;
    slab_buf token; /* the page to get, and then the next; empty at both ends */
    slab_listing *out;
    char most[24]; /* names to ask for; empty for the server's choice */
} slab_remote_page;

struct slab_service {
    slab_service_id id;
    const char *name;
    const char *bucket_noun;  /* NULL for plain HTTP, which has no buckets and signs nothing */
    bool lacks_suffix_ranges; /* those that count from the end */
    bool has_real_folders;    /* a folder may be an object without a slash, to be removed last */
    /* Completes the settings from variables and files. May be NULL. */
    slab_status (*configure)(slab_settings *settings, slab_arena *arena, slab_error *err);
    /* Sets the URL of the call's request, adds the service's headers and signs. */
    slab_status (*address)(slab_remote_call *call, slab_error *err);
    /* The rest are NULL for plain HTTP. */
    void (*ask_page)(const slab_remote_page *page, slab_buf *query);
    slab_status (*read_page)(const slab_buf *reply, slab_remote_page *page, slab_error *err);
    /* Takes a call with all but its method set, and gives the new object's tag in its reply. */
    slab_status (*put)(slab_remote_call *call, slab_error *err);
    /* Takes a call likewise, with `copy_from` set. */
    slab_status (*copy)(slab_remote_call *call, slab_error *err);
    /* Adds to `url` what else decides which object a url names. */
    slab_hash (*identify)(const slab_settings *settings, slab_hash url);
    /* These may be NULL in any service. Whether an http(s) url with this query is the service's, */
    bool (*claims)(const slab_settings *settings, const char *url, const char *query, bool allowed);
    /* and the "/bucket/key" of such a url. */
    const char *(*path_of)(const char *url);
    /* After an error reply: true if it showed a better place to send the call. */
    bool (*reroute)(slab_remote_call *call);
};

#endif
