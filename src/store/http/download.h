/* Puts the body of a reply where it is wanted, whatever part of the object the server chose to
 * send, and keeps all of it to one version. */
#ifndef SLAB_STORE_HTTP_DOWNLOAD_H
#define SLAB_STORE_HTTP_DOWNLOAD_H

#include "store/backend.h"
#include "store/http/transfer.h"

typedef enum slab_download_state {
    SLAB_DOWNLOAD_WAITING, /* for the head of the reply */
    SLAB_DOWNLOAD_RECEIVING,
    SLAB_DOWNLOAD_COMPLETE,
    SLAB_DOWNLOAD_ASK_AGAIN, /* in another way, at once */
    SLAB_DOWNLOAD_DECLINED,  /* the server does not serve such ranges; the caller has another way */
    SLAB_DOWNLOAD_CHANGED,
    SLAB_DOWNLOAD_TRUNCATED,
    SLAB_DOWNLOAD_TOO_LONG,
    SLAB_DOWNLOAD_FOLDER,
    SLAB_DOWNLOAD_PAGE, /* an HTML page came in place of the object */
    SLAB_DOWNLOAD_GARBLED,
    SLAB_DOWNLOAD_NO_MEMORY,
} slab_download_state;

typedef struct slab_download {
    slab_object *object;
    enum {
        SLAB_WANT_EXACT, /* all of `span` */
        SLAB_WANT_HEAD,  /* as much of `span`, which starts at 0, as there is */
        SLAB_WANT_TAIL,  /* the last `span.size` bytes; may be declined */
        SLAB_WANT_WHOLE, /* appended to `buf`; `span.size` is the limit */
    } want;
    slab_range span;
    /* If set, where the bytes of `span` go: ranges within it, sorted by offset. */
    const slab_range *ranges;
    size_t count;
    slab_buf *buf;
    bool may_decline; /* rather than read from the start of the object */

    slab_download_state state;
    uint64_t done; /* bytes of `span` delivered */
    bool without_range;

    /* Of the present reply. */
    uint64_t at;
    uint64_t stop; /* UINT64_MAX if it has no known length */
    size_t first_range;
    slab_version version;
} slab_download;

/* Asks for what is still to come. */
void slab_download_ask(slab_download *download, slab_transfer *transfer);
/* Takes part of the body of a 2xx reply. False if no more is wanted. */
bool slab_download_take(slab_download *download, const slab_transfer *transfer, const char *data,
                        size_t size);
/* Settles `state` once a transfer has ended. Waiting or flowing then mean that it was cut short, or
 * was no 2xx reply. */
void slab_download_end(slab_download *download, const slab_transfer *transfer);
/* The error that `state` stands for, if any. */
SLAB_CHECK slab_status slab_download_status(const slab_download *download, slab_error *err);

/* The version that a reply shows. */
slab_version slab_download_reply_version(const slab_http_reply *reply, uint64_t size);

#endif
