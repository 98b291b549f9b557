#include "store/remote/read.h"

#include "base/mem.h"
#include "store/remote/address.h"
#include "store/remote/credentials.h"
#include "store/remote/list.h"
#include "store/remote/request.h"
#include "store/remote/service.h"
#include "store/remote/write.h"
#include "store/url.h"
#include "store/url_secrets.h"

#include <stdlib.h>

/* The request for an object's bytes, less the download itself. */
static slab_status call_for(slab_object *object, slab_remote_call *call, slab_error *err)
{
    *call = (slab_remote_call){.io = &object->io, .method = "GET", .url = object->url};
    SLAB_TRY(slab_service_of(call->io, call->url, &call->service, err));
    if (!slab_url_is_http(call->url) && !*slab_remote_place_of(call->service, call->url).key)
        return slab_fail(err, SLAB_ERR_NOT_FOUND, "%s is a bucket, not an object", call->url);
    return SLAB_OK;
}

/* `*declined` may be NULL if the download cannot be declined. */
static slab_status fetch(slab_download download, bool *declined, slab_error *err)
{
    slab_remote_call call;
    SLAB_TRY(call_for(download.object, &call, err));
    call.download = download;
    bool pointless = download.want == SLAB_WANT_TAIL && call.service->lacks_suffix_ranges;
    slab_status rc = pointless ? SLAB_OK : slab_remote_call_run(&call, err);
    if (declined) *declined = pointless || call.download.state == SLAB_DOWNLOAD_DECLINED;
    slab_remote_call_release(&call);
    return rc;
}

static int by_offset(const void *left, const void *right)
{
    const slab_range *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* For a server that always starts from the beginning: one request serves all ranges. */
static slab_status read_in_one_pass(slab_object *object, const slab_range *ranges, size_t count,
                                    slab_error *err)
{
    slab_remote *remote = object->io.stores->remote;
    if (!atomic_exchange(&remote->warned_of_ranges, true))
        slab_warn(&remote->given.warner,
                  "%s: the server does not send ranges, so each read starts from the beginning of "
                  "the object",
                  object->url);
    slab_range *sorted = slab_calloc(count, sizeof *sorted);
    if (!sorted) return slab_fail_memory(err);
    slab_download download = {.object = object, .ranges = sorted};
    uint64_t end = 0;
    for (size_t i = 0; i < count; i++) {
        if (!ranges[i].size) continue;
        sorted[download.count++] = ranges[i];
        end = SLAB_MAX(end, ranges[i].offset + ranges[i].size);
    }
    qsort(sorted, download.count, sizeof *sorted, by_offset);
    download.span = (slab_range){sorted->offset, end - sorted->offset, NULL};
    slab_status rc = fetch(download, NULL, err);
    slab_free(sorted);
    return rc;
}

typedef struct splitter {
    slab_remote_call model;
    const slab_range *range; /* the one being split */
    size_t taken;            /* bytes of it */
    size_t longest;
    bool declined;
} splitter;

static size_t piece_count(const splitter *split, size_t size)
{
    return (size + split->longest - 1) / split->longest;
}

static void prepare_piece(void *arg, slab_remote_call *call)
{
    splitter *split = arg;
    for (; split->taken == split->range->size; split->range++) split->taken = 0;
    size_t left = split->range->size - split->taken, size = left / piece_count(split, left);
    *call = split->model;
    call->download.span = (slab_range){split->range->offset + split->taken, size,
                                       (char *)split->range->out + split->taken};
    split->taken += size;
}

static slab_status finish_piece(void *arg, slab_remote_call *call, slab_error *err)
{
    (void)err;
    splitter *split = arg;
    split->declined = call->download.state == SLAB_DOWNLOAD_DECLINED;
    return split->declined ? SLAB_ERR_UNSUPPORTED : SLAB_OK;
}

static slab_status remote_read(slab_object *object, const slab_range *ranges, size_t count,
                               slab_error *err)
{
    splitter split = {.range = ranges, .longest = slab_store_costs_of(object->url).request};
    slab_remote_batch batch = {0, prepare_piece, finish_piece, &split};
    for (size_t i = 0; i < count; i++) batch.count += piece_count(&split, ranges[i].size);
    if (!batch.count) return SLAB_OK;
    if (!object->remote.ignores_ranges) {
        SLAB_TRY(call_for(object, &split.model, err));
        split.model.download = (slab_download){.object = object, .may_decline = batch.count > 1};
        slab_status rc = slab_remote_batch_run(&batch, err);
        if (!split.declined) return rc;
    }
    return read_in_one_pass(object, ranges, count, err);
}

static slab_status remote_probe(slab_object *object, bool tail, size_t capacity, void *out,
                                slab_error *err)
{
    slab_download download = {.object = object, .span = {0, capacity, out}};
    bool declined = false;
    if (!tail || !capacity) {
        /* The first reply gives the size, and then the rest can come side by side. */
        size_t first = download.span.size =
            SLAB_MIN(capacity, slab_store_costs_of(object->url).request);
        download.want = SLAB_WANT_HEAD;
        SLAB_TRY(fetch(download, NULL, err));
        size_t size = SLAB_MIN(capacity, object->version.size);
        if (size <= first) return SLAB_OK;
        return slab_object_read(object, first, size - first, (char *)out + first, err);
    }
    download.want = SLAB_WANT_TAIL;
    SLAB_TRY(fetch(download, &declined, err));
    if (!declined) return SLAB_OK;
    SLAB_TRY(remote_probe(object, false, 0, NULL, err));
    size_t size = SLAB_MIN(capacity, object->version.size);
    return slab_object_read(object, object->version.size - size, size, out, err);
}

static slab_status remote_get(slab_object *object, uint64_t limit, slab_buf *out, slab_error *err)
{
    slab_buf_add(out, "", 0);
    SLAB_TRY(slab_buf_status(out, err));
    slab_download download = {
        .object = object, .want = SLAB_WANT_WHOLE, .span.size = limit, .buf = out};
    return fetch(download, NULL, err);
}

/* Makes no request. An http(s) url names its server itself. */
static slab_status remote_open(slab_object *object, slab_error *err)
{
    const slab_service *service;
    slab_credentials *credentials = NULL;
    slab_status rc = slab_service_of(&object->io, object->url, &service, err);
    if (rc != SLAB_OK) return rc;
    rc = slab_credentials_latest(object->io.stores->remote, service, &credentials, err);
    if (rc != SLAB_OK) {
        slab_error_prefix(err, "%s", object->url);
        return rc;
    }
    if (!slab_url_is_http(object->url))
        object->identity = service->identify(credentials->settings, object->identity);
    const char *query = slab_remote_query_of(&object->io, credentials->settings, object->url);
    if (query) object->identity = slab_url_secrets_identity(object->identity, query);
    slab_credentials_release(credentials);
    return SLAB_OK;
}

const slab_store_ops slab_remote_ops = {.open = remote_open,
                                        .read = remote_read,
                                        .probe = remote_probe,
                                        .get = remote_get,
                                        .list = slab_remote_list,
                                        .list_first = slab_remote_list_first,
                                        .put = slab_remote_put,
                                        .copy = slab_remote_copy,
                                        .remove = slab_remote_remove};
