/* One thread that runs all of a context's HTTP exchanges through libcurl. It knows nothing of
 * retries, redirects or services: the threads that wait for it see to those. */
#ifndef SLAB_STORE_HTTP_TRANSPORT_H
#define SLAB_STORE_HTTP_TRANSPORT_H

#include "store/http/message.h"

#include <pthread.h>
#include <sys/queue.h>

/* At most this many exchanges run at once, and at most a quarter of the limit on open files. */
#define SLAB_MAX_TRANSFERS 256

typedef struct slab_transport slab_transport;
typedef struct slab_transfer slab_transfer;
TAILQ_HEAD(slab_transfers, slab_transfer);

/* Where one thread collects its transfers. Guarded by the transport's lock. */
typedef struct slab_transport_waiter {
    pthread_cond_t wake;
    struct slab_transfers finished;
} slab_transport_waiter;

/* What the transport's thread shares with the transfers that it runs. */
typedef struct slab_transport_traffic {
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
    int dialled_port;   /* of the last connection that it tried to make, or 0 */
    long tunnel_status; /* a proxy's answer to CONNECT; 0 if there was none */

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

SLAB_CHECK slab_status slab_transport_new(slab_transport **out, slab_error *err);
/* No transfer may be outstanding. Harmless on NULL. */
void slab_transport_free(slab_transport *transport);

void slab_transport_submit(slab_transport *transport, slab_transfer *transfer,
                           slab_transport_waiter *waiter);
/* Makes a transfer finish soon. It must still be collected. */
void slab_transport_cancel(slab_transport *transport, slab_transfer *transfer);
/* A finished transfer, or NULL if none comes within `seconds`. */
slab_transfer *slab_transport_collect(slab_transport *transport, slab_transport_waiter *waiter,
                                      double seconds);
/* Whether the connection that a collected transfer tried to make is known to be to a proxy. */
bool slab_transfer_dialled_proxy(const slab_transfer *transfer);

/* For the transport: sets up `transfer->easy`, stops counting it as connecting, and reads its
 * outcome. */
CURLcode slab_transfer_configure(slab_transfer *transfer);
void slab_transfer_connected(slab_transfer *transfer);
void slab_transfer_conclude(slab_transfer *transfer);

/* Notes a descriptor, or -1, for a forked child to close, and returns it. A child that kept a
 * socket would hold open a connection that the parent has dropped. Both need slab_fork_hold. */
int slab_descriptor_adopt(int fd);
int slab_descriptor_close(int fd);
/* Comes before those, outside slab_fork_hold. */
void slab_descriptors_init(void);

#endif
