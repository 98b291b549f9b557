/* A request as it is sent, and the head of a reply. */
#ifndef SLAB_STORE_HTTP_MESSAGE_H
#define SLAB_STORE_HTTP_MESSAGE_H

#include "store/store.h"

#include <curl/curl.h>

/* Zero-initialise. It holds secrets, so no part of it goes into a message. Running out of memory
 * sets `url.failed`. */
typedef struct slab_http_request {
    const char *method;
    slab_buf url;
    struct curl_slist *headers; /* "name: value", sorted by name; from slab_malloc */
} slab_http_request;

/* `name` must be in lower case if the request is to be signed. */
void slab_http_add_header(slab_http_request *request, const char *name, const char *format, ...)
    SLAB_PRINTF(3, 4);
/* Appends to the query, escaping only what a URL cannot hold. Harmless on NULL or "". */
void slab_http_add_query(slab_http_request *request, const char *query);
bool slab_http_has_header(const slab_http_request *request, const char *name);
/* Adds Basic authorization for "user:password". */
void slab_http_add_login(slab_http_request *request, const slab_buf *login);
void slab_http_request_release(slab_http_request *request);

/* Appends "name=value" to a query, escaped as Signature Version 4 requires. */
void slab_http_query_append(slab_buf *query, const char *name, const char *value);

/* `size` bytes from `offset` on in the pieces laid end to end. */
typedef struct slab_http_body {
    const struct slab_piece *pieces;
    uint64_t offset;
    uint64_t size;
} slab_http_body;

/* Takes up to `limit` > 0 adjacent bytes from a body that is not empty. */
struct slab_piece slab_http_body_take(slab_http_body *body, size_t limit);

typedef struct slab_http_reply {
    int status;
    int64_t length; /* these four are -1 if not given */
    int64_t first;
    int64_t last;
    int64_t total;
    bool encoded; /* the body is compressed by HTTP */
    bool is_folder;
    bool is_html; /* by its Content-Type */
    bool from_azure;
    char etag[sizeof((slab_version *)0)->tag];
    char generation[24];
    char modified[40];
    char date[40];
    char region[40];
    char copy_status[40]; /* Azure's */
} slab_http_reply;

/* Takes in one line of a reply's head. The status line resets `reply`. */
void slab_http_reply_line(slab_http_reply *reply, const char *line, size_t size);

#endif
