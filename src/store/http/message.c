#include "store/http/message.h"

#include "base/checked.h"
#include "base/mem.h"
#include "store/url.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <strings.h>

/* The colon must sort before "-", for a name that is the start of another. */
static bool name_precedes(const char *a, const char *b)
{
    while (*a == *b && *a != ':') a++, b++;
    return *b != ':' && (*a == ':' || *a < *b);
}

void slab_http_add_header(slab_http_request *request, const char *name, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    struct curl_slist *header = slab_malloc(sizeof *header + strlen(name) + 2 + size);
    if (!header) {
        request->url.failed = true;
        return;
    }
    header->data = (char *)(header + 1);
    va_start(args, format);
    vsnprintf(stpcpy(stpcpy(header->data, name), ": "), size, format, args);
    va_end(args);

    struct curl_slist **link = &request->headers;
    while (*link && name_precedes((*link)->data, header->data)) link = &(*link)->next;
    header->next = *link;
    *link = header;
}

bool slab_http_has_header(const slab_http_request *request, const char *name)
{
    size_t size = strlen(name);
    for (const struct curl_slist *header = request->headers; header; header = header->next)
        if (strncasecmp(header->data, name, size) == 0 && header->data[size] == ':') return true;
    return false;
}

void slab_http_add_login(slab_http_request *request, const slab_buf *login)
{
    slab_buf encoded = {0};
    slab_buf_base64(&encoded, login->data, login->size);
    request->url.failed |= login->failed || encoded.failed;
    if (!request->url.failed)
        slab_http_add_header(request, "authorization", "Basic %s", encoded.data);
    slab_buf_release(&encoded);
}

void slab_http_add_query(slab_http_request *request, const char *query)
{
    if (!query || !*query || request->url.failed) return;
    slab_buf_text(&request->url, strchr(request->url.data, '?') ? "&" : "?");
    slab_url_escape(&request->url, query, "!$%&'()*+,/:;=?@[]");
}

void slab_http_request_release(slab_http_request *request)
{
    while (request->headers) {
        struct curl_slist *header = request->headers;
        request->headers = header->next;
        slab_free(header);
    }
    slab_buf_release(&request->url);
    *request = (slab_http_request){0};
}

void slab_http_query_append(slab_buf *query, const char *name, const char *value)
{
    slab_buf_printf(query, "%s%s=", query->size ? "&" : "", name);
    slab_url_escape(query, value, "");
}

struct slab_piece slab_http_body_take(slab_http_body *body, size_t limit)
{
    while (body->offset >= body->pieces->size) body->offset -= body->pieces++->size;
    size_t size = SLAB_MIN(SLAB_MIN(limit, body->size), body->pieces->size - body->offset);
    struct slab_piece taken = {(const char *)body->pieces->data + body->offset, size};
    body->offset += size;
    body->size -= size;
    return taken;
}

/* The digits at `*text`, which moves past them and one separator; -1 if there are none. */
static int64_t take_number(const char **text)
{
    if (**text < '0' || **text > '9') return -1;
    char *end;
    errno = 0;
    int64_t number = strtoll(*text, &end, 10);
    *text = end + (*end != '\0');
    return errno ? -1 : number;
}

static void read_range(slab_http_reply *reply, const char *value)
{
    const char *total = strchr(value, '/');
    if (strncasecmp(value, "bytes", 5) != 0 || !total) return;
    total++;
    value += 5 + strspn(value + 5, " =");
    reply->first = take_number(&value);
    reply->last = take_number(&value);
    reply->total = take_number(&total);
}

static bool is_compression(const char *value)
{
    return strcasestr(value, "gzip") || strcasestr(value, "deflate") || strcasestr(value, "br") ||
           strcasestr(value, "zstd") || strcasestr(value, "compress");
}

/* Keeps a value that fits and can be sent back in a header, and else a hash of it. */
static void keep(char *field, size_t capacity, const char *value)
{
    size_t size = 0;
    while (value[size] >= ' ' && value[size] <= '~') size++;
    char hex[33];
    if (value[size] || size >= capacity) {
        slab_hash_hex(slab_hash_of(value, strlen(value)), hex);
        value = hex;
    }
    snprintf(field, capacity, "%s", value);
}

void slab_http_reply_line(slab_http_reply *reply, const char *line, size_t size)
{
    char name[1024];
    size = SLAB_MIN(size, sizeof name - 1);
    while (size && strchr(" \t\r\n", line[size - 1])) size--;
    memcpy(name, line, size);
    name[size] = '\0';
    if (slab_starts_with(name, "HTTP/")) {
        *reply = (slab_http_reply){.length = -1, .first = -1, .last = -1, .total = -1};
        reply->status = (int)strtol(strchrnul(name, ' '), NULL, 10);
        return;
    }
    char *colon = strchr(name, ':');
    if (!colon) return;
    *colon = '\0';
    const char *value = colon + 1 + strspn(colon + 1, " \t");
#define IS(wanted) (strcasecmp(name, wanted) == 0)
#define KEEP(field) keep(reply->field, sizeof reply->field, value)
    if (IS("content-length")) reply->length = take_number(&value);
    if (IS("content-range")) read_range(reply, value);
    if (IS("content-encoding")) reply->encoded |= is_compression(value);
    if (IS("content-type")) reply->is_html = strncasecmp(value, "text/html", 9) == 0;
    if (IS("etag")) KEEP(etag);
    if (IS("last-modified")) KEEP(modified);
    if (IS("date")) KEEP(date);
    if (IS("x-goog-generation")) KEEP(generation);
    if (IS("x-amz-bucket-region")) KEEP(region);
    if (IS("x-ms-copy-status")) KEEP(copy_status);
    if (IS("x-ms-request-id")) reply->from_azure = true;
    if (IS("x-ms-meta-hdi_isfolder")) reply->is_folder = strcasecmp(value, "true") == 0;
}
