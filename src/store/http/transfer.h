/* One request and its reply, as a libcurl easy handle. */
#ifndef SLAB_STORE_HTTP_TRANSFER_H
#define SLAB_STORE_HTTP_TRANSFER_H

#include "store/http/message.h"

#include <pthread.h>
#include <sys/queue.h>

typedef struct slab_transfer slab_transfer;
TAILQ_HEAD(slab_transfers, slab_transfer);

/* Where one thread collects its transfers. Guarded by the transport's lock. */
typedef struct slab_transport_waiter {
    pthread_cond_t wake;
    struct slab_transfers finished;
} slab_transport_waiter;

/* What the transport's thread shares with the transfers that it runs. */
typedef struct slab_transport_traffic {
    CURLSH *cookies;
    double now;
    double last_heard; /* by any transfer */
    size_t connecting; /* transfers that have no connection yet */
} slab_transport_traffic;

/* One request and its reply. It belongs to the transport from submission until it is collected. */
struct slab_transfer {
    slab_http_request request;
    slab_http_body body; /* sent with PUT and POST */
    const char *trust;   /* a file or folder of certificates; NULL for the system's */
    bool trust_is_folder;
    bool insecure; /* skip the check of the server's certificate */
    bool decode;   /* undo a Content-Encoding */
    bool new_connection;
    bool cookies;       /* send and keep them */
    uint64_t expected;  /* roughly how long the reply's body will be */
    double stall_limit; /* seconds without a byte before it ends as CURLE_OPERATION_TIMEDOUT */
    /* Takes the body, on the transport's thread. False ends the transfer. */
    bool (*receive)(slab_transfer *transfer, const char *data, size_t size);

    CURLcode result; /* CURLE_AGAIN if it queued so long that it should be signed afresh */
    slab_http_reply reply;
    char *location; /* of a redirect; the collector frees it */
    double retry_after;
    double silence; /* seconds from the last byte to the end that count against the server */
    int os_error;
    bool metadata_address; /* the host is one, so no connection was tried */
    double duration;       /* seconds */
    int dialled_port;      /* of the last connection that it tried to make, or 0 */
    long tunnel_status;    /* a proxy's answer to CONNECT; 0 if there was none */

    /* The transport's own. */
    TAILQ_ENTRY(slab_transfer) link;
    slab_transport_waiter *waiter;
    enum { SLAB_TRANSFER_QUEUED, SLAB_TRANSFER_RUNNING, SLAB_TRANSFER_FINISHED } stage;
    atomic_bool cancelled;
    CURL *easy;
    slab_transport_traffic *traffic;
    bool connecting;
    double last_heard;
    slab_http_body unsent;
};

/* Whether the connection that a collected transfer tried to make is known to be to a proxy. */
bool slab_transfer_dialled_proxy(const slab_transfer *transfer);

/* For the transport: sets up `transfer->easy`, stops counting it as connecting, and reads its
 * outcome. */
CURLcode slab_transfer_configure(slab_transfer *transfer);
void slab_transfer_connected(slab_transfer *transfer);
void slab_transfer_conclude(slab_transfer *transfer);

/* Whether `address` is where a cloud hands an instance or container its credentials. */
bool slab_transfer_is_metadata_address(const struct sockaddr *address);

#endif
