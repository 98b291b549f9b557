#include "store/http/download.h"

#include "base/checked.h"
#include "base/system.h"
#include "store/object.h"
#include "store/url.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Reading this much that is not wanted is cheaper than losing the connection. */
#define DRAIN_LIMIT (64 * SLAB_KIB)
#define LONGEST_PAGE (4 * SLAB_MIB)

slab_version slab_download_reply_version(const slab_http_reply *reply, uint64_t size)
{
    const char *etag = reply->etag + (slab_starts_with(reply->etag, "W/") ? 2 : 0);
    const char *tag = *reply->generation ? reply->generation : *etag ? etag : reply->modified;
    slab_version version = {.size = size};
    memcpy(version.tag, tag, strlen(tag));
    return version;
}

/* Whether one of the numbers in an ETag is `seconds`: nginx writes it in base 16, Caddy in 36. */
static bool spells_time(const char *etag, time_t seconds)
{
    static const int bases[] = {10, 16, 36};
    for (const char *at = etag; *(at += strspn(at, "\"-_:.")); at += strcspn(at, "\"-_:.")) {
        for (size_t i = 0; i < SLAB_COUNT(bases); i++)
            if (strtoll(at, NULL, bases[i]) == seconds) return true;
    }
    return false;
}

/* Whether the validator may be a time in whole seconds, and by the server's clock that second is
 * not over (RFC 9110, 8.8.2.2). */
static bool may_recur(const slab_http_reply *reply)
{
    if (!*reply->modified || *reply->generation) return false;
    time_t modified = curl_getdate(reply->modified, NULL);
    if (*reply->etag && !slab_starts_with(reply->etag, "W/") && !spells_time(reply->etag, modified))
        return false;
    return curl_getdate(reply->date, NULL) <= modified;
}

static double age_of(const slab_http_reply *reply)
{
    time_t modified = curl_getdate(reply->modified, NULL), now = curl_getdate(reply->date, NULL);
    if (now < 0) now = (time_t)slab_wall_clock();
    return modified < 0 ? -1 : (double)SLAB_MAX(now - modified, 0);
}

static uint64_t next_byte(const slab_download *download)
{
    return download->span.offset + download->done;
}

void slab_download_ask(slab_download *download, slab_transfer *transfer)
{
    download->state = SLAB_DOWNLOAD_WAITING;
    transfer->decode = download->object->remote.encoded;
    download->without_range |= transfer->decode;
    transfer->expected = download->span.size - download->done;
    slab_http_request *request = &transfer->request;
    if (download->without_range || (download->want == SLAB_WANT_WHOLE && !download->done)) return;
    if (download->want == SLAB_WANT_TAIL) {
        slab_http_add_header(request, "range", "bytes=-%zu", download->span.size);
    } else {
        /* One byte stands in for a HEAD, which a signed URL forbids and whose errors have no body.
         */
        slab_http_add_header(request, "range", "bytes=%" PRIu64 "-%" PRIu64, next_byte(download),
                             download->span.offset + SLAB_MAX(download->span.size, 1) - 1);
    }
}

/* Now that the object's size is known, makes the span exact. */
static slab_download_state learn_size(slab_download *download, const slab_http_reply *reply,
                                      uint64_t size)
{
    download->version = slab_download_reply_version(reply, size);
    if (!download->object->pinned && may_recur(reply)) slab_version_add_nonce(&download->version);
    if (!slab_object_pin(download->object, &download->version)) return SLAB_DOWNLOAD_CHANGED;
    download->object->remote.age = age_of(reply);
    download->object->remote.modified = *reply->modified ? curl_getdate(reply->modified, NULL) : 0;
    download->object->remote.etag = slab_object_etag_hash(reply->etag);
    slab_range *span = &download->span;
    if (download->want == SLAB_WANT_EXACT)
        return span->offset + span->size > size ? SLAB_DOWNLOAD_TRUNCATED : SLAB_DOWNLOAD_RECEIVING;
    if (download->want == SLAB_WANT_WHOLE && size > span->size) return SLAB_DOWNLOAD_TOO_LONG;
    span->size = SLAB_MIN(span->size, size);
    if (download->want == SLAB_WANT_TAIL) span->offset = size - span->size;
    download->want = SLAB_WANT_EXACT;
    return SLAB_DOWNLOAD_RECEIVING;
}

static slab_download_state ask_without_range(slab_download *download)
{
    if (download->want == SLAB_WANT_TAIL) return SLAB_DOWNLOAD_DECLINED;
    if (download->without_range) return SLAB_DOWNLOAD_GARBLED;
    download->without_range = true;
    return SLAB_DOWNLOAD_ASK_AGAIN;
}

static slab_download_state begin_part(slab_download *download, const slab_http_reply *reply)
{
    if (reply->first < 0 || reply->last < reply->first || reply->total <= reply->last ||
        (reply->length >= 0 && reply->length != reply->last - reply->first + 1))
        return ask_without_range(download);
    /* Only its start tells a page from data that is labelled as one. */
    if (reply->is_html && (uint64_t)reply->total <= LONGEST_PAGE && !download->without_range &&
        !download->object->pinned)
        return ask_without_range(download);
    download->at = (uint64_t)reply->first;
    download->stop = (uint64_t)reply->last + 1;
    slab_download_state state = learn_size(download, reply, (uint64_t)reply->total);
    bool helps = download->at <= next_byte(download) && next_byte(download) < download->stop;
    return state == SLAB_DOWNLOAD_RECEIVING && !helps ? ask_without_range(download) : state;
}

static slab_download_state begin_whole(slab_download *download, const slab_http_reply *reply)
{
    slab_object *object = download->object;
    download->at = 0;
    download->stop = reply->length < 0 || reply->encoded ? UINT64_MAX : (uint64_t)reply->length;
    if (download->want == SLAB_WANT_TAIL && download->stop > download->span.size)
        return SLAB_DOWNLOAD_DECLINED;
    if (download->want == SLAB_WANT_EXACT && download->span.offset) {
        object->remote.ignores_ranges = true;
        if (download->may_decline) return SLAB_DOWNLOAD_DECLINED;
    }
    /* A tag that matches vouches for the size. Without one the body must be read to its end. */
    if (download->stop == UINT64_MAX && object->pinned && object->version.tag[0])
        download->stop = object->version.size;
    if (download->stop == UINT64_MAX) return SLAB_DOWNLOAD_RECEIVING;
    return learn_size(download, reply, download->stop);
}

static slab_download_state begin(slab_download *download, const slab_transfer *transfer)
{
    const slab_http_reply *reply = &transfer->reply;
    download->first_range = 0;
    if (reply->is_folder) return SLAB_DOWNLOAD_FOLDER;
    if (reply->status != 200 && reply->status != 203 && reply->status != 206)
        return SLAB_DOWNLOAD_GARBLED;
    /* Ranges count the bytes as compressed, so such an object can only be read from its start. */
    if (reply->encoded && !transfer->decode) {
        download->object->remote.encoded = true;
        return SLAB_DOWNLOAD_ASK_AGAIN;
    }
    bool partial = reply->status == 206 || reply->first >= 0;
    if (partial && reply->encoded) return SLAB_DOWNLOAD_GARBLED;
    return partial ? begin_part(download, reply) : begin_whole(download, reply);
}

/* A login or error page can come with a 200, and any range of it would pass for uncompressed data.
 */
static bool starts_page(const slab_http_reply *reply, const char *data, size_t size)
{
    if (!reply->is_html || reply->first > 0) return false;
    char start[1024];
    snprintf(start, sizeof start, "%.*s", (int)SLAB_MIN(size, sizeof start - 1), data);
    return strcasestr(start, "<!doctype html") || strcasestr(start, "<html");
}

/* Stores bytes that belong at `from` in the object. */
static void deliver(slab_download *download, uint64_t from, const char *data, size_t size)
{
    if (download->buf) {
        slab_buf_add(download->buf, data, size);
        if (download->buf->failed) download->state = SLAB_DOWNLOAD_NO_MEMORY;
        return;
    }
    const slab_range *ranges = download->ranges ? download->ranges : &download->span;
    size_t count = download->ranges ? download->count : 1;
    for (size_t i = download->first_range; i < count && ranges[i].offset < from + size; i++) {
        uint64_t low = SLAB_MAX(from, ranges[i].offset);
        uint64_t high = SLAB_MIN(from + size, ranges[i].offset + ranges[i].size);
        if (low < high) {
            memcpy((char *)ranges[i].out + (low - ranges[i].offset), data + (low - from),
                   high - low);
        } else if (i == download->first_range) {
            download->first_range++;
        }
    }
}

bool slab_download_take(slab_download *download, const slab_transfer *transfer, const char *data,
                        size_t size)
{
    if (download->state == SLAB_DOWNLOAD_WAITING)
        download->state = starts_page(&transfer->reply, data, size) ? SLAB_DOWNLOAD_PAGE
                                                                    : begin(download, transfer);
    if (download->state != SLAB_DOWNLOAD_RECEIVING) return false;
    uint64_t from = download->at, next = next_byte(download);
    download->at += size;
    if (download->at > download->stop) download->state = SLAB_DOWNLOAD_GARBLED;
    if (download->want == SLAB_WANT_WHOLE && download->at > download->span.size)
        download->state = SLAB_DOWNLOAD_TOO_LONG;
    if (download->state != SLAB_DOWNLOAD_RECEIVING) return false;

    if (download->at > next && download->done < download->span.size) {
        size_t useful = SLAB_MIN(download->at - next, download->span.size - download->done);
        deliver(download, next, data + (next - from), useful);
        download->done += useful;
    }
    if (download->state != SLAB_DOWNLOAD_RECEIVING) return false;
    return download->done < download->span.size || download->stop == UINT64_MAX ||
           download->stop - download->at <= DRAIN_LIMIT;
}

/* What a refusal says about ranges. */
static slab_download_state after_http_error(slab_download *download, const slab_http_reply *reply)
{
    int status = reply->status;
    if (download->want == SLAB_WANT_TAIL && (status == 400 || status == 500 || status == 501))
        return SLAB_DOWNLOAD_DECLINED;
    if (status != 416) return SLAB_DOWNLOAD_WAITING;
    if (download->object->pinned && download->object->version.size) return SLAB_DOWNLOAD_CHANGED;
    /* The object is empty, or too short. A plain request shows its version either way. */
    return ask_without_range(download);
}

void slab_download_end(slab_download *download, const slab_transfer *transfer)
{
    bool clean = transfer->result == CURLE_OK;
    if (transfer->reply.status / 100 != 2) {
        download->state = after_http_error(download, &transfer->reply);
        return;
    }
    if (download->state == SLAB_DOWNLOAD_WAITING && clean)
        download->state = begin(download, transfer);
    if (download->state != SLAB_DOWNLOAD_RECEIVING) return;
    if (download->stop == UINT64_MAX && clean) {
        download->state = learn_size(download, &transfer->reply, download->stop = download->at);
        if (download->state != SLAB_DOWNLOAD_RECEIVING) return;
    }
    bool sized = download->stop != UINT64_MAX;
    if (sized && download->done == download->span.size) {
        download->state = SLAB_DOWNLOAD_COMPLETE;
    } else if (clean && download->at == download->stop) {
        download->state = SLAB_DOWNLOAD_ASK_AGAIN; /* some servers cap the length of a range */
    } else if (!sized || !download->version.tag[0]) {
        /* Nothing would show that the rest came from the same version. */
        if (download->buf) slab_buf_truncate(download->buf, download->buf->size - download->done);
        download->done = 0;
    }
}

slab_status slab_download_status(const slab_download *download, slab_error *err)
{
    const char *url = download->object->url;
    switch (download->state) {
    case SLAB_DOWNLOAD_CHANGED: return slab_object_fail_changed(download->object, err);
    case SLAB_DOWNLOAD_TRUNCATED:
        return slab_object_fail_truncated(url, download->version.size,
                                          download->span.offset + download->span.size, err);
    case SLAB_DOWNLOAD_TOO_LONG: return slab_object_fail_too_long(url, download->span.size, err);
    case SLAB_DOWNLOAD_FOLDER:
        return slab_fail(err, SLAB_ERR_NOT_FOUND, "%s is a folder, not a file", url);
    case SLAB_DOWNLOAD_PAGE:
        return slab_fail(
            err, SLAB_ERR_FORMAT,
            "%s: this is an HTML page, not data; it may be a server's error or login page", url);
    case SLAB_DOWNLOAD_GARBLED:
        return slab_fail(err, SLAB_ERR_STORE, "%s: the server's reply is not what was asked for",
                         url);
    case SLAB_DOWNLOAD_NO_MEMORY: return slab_fail_memory(err);
    default: return SLAB_OK;
    }
}
