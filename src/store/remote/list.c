#include "store/remote/list.h"

#include "base/mem.h"
#include "store/listing.h"
#include "store/remote/address.h"
#include "store/remote/request.h"
#include "store/remote/service.h"
#include "store/url.h"

#include <stdio.h>

/* Pages in a row that bring no new name. A service may send some while it passes deleted keys. */
#define MAX_IDLE_PAGES 1000

static slab_status fail_unlisted(const char *url, slab_error *err)
{
    return slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s: plain HTTP cannot list a folder", url);
}

/* `seen` holds the tokens so far, so that a server cannot lead round in a circle. */
static slab_status list_page(slab_remote_call *call, slab_remote_page *page, slab_dict *seen,
                             slab_error *err)
{
    call->service->ask_page(page, &call->query);
    slab_buf_truncate(&page->token, 0);
    slab_status rc = slab_remote_call_run(call, err);
    if (rc == SLAB_OK) {
        rc = call->service->read_page(&call->reply, page, err);
        if (rc != SLAB_OK) slab_error_prefix(err, "%s", call->url);
    }
    /* It only looked like Azure's emulator. */
    const slab_http_reply *reply = &call->transfer.reply;
    if (rc == SLAB_ERR_STORE && slab_url_is_http(call->url) && reply->status &&
        reply->status < 500 && !reply->from_azure)
        return fail_unlisted(call->url, err);
    SLAB_TRY(rc);
    SLAB_TRY(slab_buf_status(&page->token, err));
    if (!page->token.size) return SLAB_OK;
    uint64_t unused;
    if (slab_dict_get(seen, page->token.data, page->token.size, &unused))
        return slab_fail(err, SLAB_ERR_STORE, "%s: the server's listing repeats itself", call->url);
    return slab_dict_put(seen, page->token.data, page->token.size, 0, err);
}

/* Whether the page that added the names from `before` on got further than the one before it. */
static bool got_further(const slab_listing *out, size_t first, size_t before)
{
    if (out->count == before) return false;
    size_t size = out->count - before;
    if (before - first < size) return true;
    for (size_t i = before; i < out->count; i++) {
        if (strcmp(out->items[i].name, out->items[i - size].name) != 0) return true;
    }
    return false;
}

/* A deep listing includes the empty objects that some tools make to mark folders. It may stop at
 * `most` names, unless that is SIZE_MAX. */
static slab_status list_all(const slab_io *io, const slab_service *service, const char *url,
                            const char *start, bool recursive, size_t most, slab_listing *out,
                            slab_error *err)
{
    if (!service->ask_page) return fail_unlisted(url, err);
    const char *key = slab_remote_place_of(service, url).key;
    char *prefix = slab_sprintf("%s%s%s", key, *key ? "/" : "", start);
    if (!prefix) return slab_fail_memory(err);
    slab_remote_page page = {prefix, strlen(prefix) - strlen(start), recursive, .out = out};
    if (most != SIZE_MAX) snprintf(page.most, sizeof page.most, "%zu", most);
    size_t first = out->count;
    slab_dict seen = {0};
    slab_status rc;
    int idle = 0;
    do {
        size_t before = out->count;
        slab_remote_call call = {
            .io = io, .service = service, .method = "GET", .url = url, .on_bucket = true};
        rc = list_page(&call, &page, &seen, err);
        slab_remote_call_release(&call);
        idle = got_further(out, first, before) ? 0 : idle + 1;
        if (rc == SLAB_OK && page.token.size && idle > MAX_IDLE_PAGES)
            rc = slab_fail(err, SLAB_ERR_STORE,
                           "%s: the server's listing passed the limit of %d pages with no new name",
                           url, MAX_IDLE_PAGES);
    } while (rc == SLAB_OK && page.token.size && out->count - first < most);
    slab_dict_release(&seen);
    slab_buf_release(&page.token);
    slab_free(prefix);
    return rc;
}

slab_status slab_remote_list(const slab_io *io, const char *url, const char *start, bool recursive,
                             slab_listing *out, slab_error *err)
{
    const slab_service *service;
    size_t first = out->count;
    SLAB_TRY(slab_service_of(io, url, &service, err));
    SLAB_TRY(list_all(io, service, url, start, recursive, SIZE_MAX, out, err));
    if (recursive) slab_listing_drop_folders(out, first);
    return SLAB_OK;
}

slab_status slab_remote_list_first(const slab_io *io, const char *url, size_t most,
                                   slab_listing *out, slab_error *err)
{
    const slab_service *service;
    SLAB_TRY(slab_service_of(io, url, &service, err));
    return list_all(io, service, url, "", false, most, out, err);
}

typedef struct remover {
    slab_remote_call model;
    const struct slab_listed *next;
} remover;

static void prepare_removal(void *arg, slab_remote_call *call)
{
    remover *state = arg;
    while (state->next->is_folder) state->next++;
    *call = state->model;
    slab_buf_text(&call->key, state->next++->name);
}

static slab_status remove_marker(slab_remote_call call, const char *name, const char *end,
                                 slab_error *err)
{
    slab_buf_printf(&call.key, "%s%s", name, end);
    slab_status rc = slab_remote_call_run(&call, err);
    slab_remote_call_release(&call);
    return rc;
}

slab_status slab_remote_remove(const slab_io *io, const char *url, bool tree, slab_error *err)
{
    slab_remote_call call = {.io = io, .method = "DELETE", .url = url};
    SLAB_TRY(slab_service_of(io, url, &call.service, err));
    if (!call.service->put)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s: plain HTTP cannot be written to", url);
    slab_listing below = {0};
    slab_status rc =
        tree ? list_all(io, call.service, url, "", true, SIZE_MAX, &below, err) : SLAB_OK;
    remover state = {call, below.items};
    slab_remote_batch batch = {.prepare = prepare_removal, .arg = &state};
    for (size_t i = 0; i < below.count; i++) batch.count += !below.items[i].is_folder;
    if (rc == SLAB_OK) rc = slab_remote_batch_run(&batch, err);
    /* On Azure a folder can be real: it has no slash, and must be empty first. */
    for (size_t i = below.count; rc == SLAB_OK && i-- > 0;) {
        if (!below.items[i].is_folder) continue;
        if (call.service->has_real_folders) rc = remove_marker(call, below.items[i].name, "", err);
        if (rc == SLAB_OK) rc = remove_marker(call, below.items[i].name, "/", err);
    }
    slab_listing_release(&below);
    /* Without a key this would remove the bucket. */
    if (rc == SLAB_OK && *slab_remote_place_of(call.service, url).key)
        rc = slab_remote_call_run(&call, err);
    slab_remote_call_release(&call);
    return rc;
}
