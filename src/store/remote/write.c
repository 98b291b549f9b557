/* Writing remote objects. */
#include "store/remote/remote.h"

#define MAX_PARTS 10000 /* S3's limit; Azure allows more */

static uint64_t part_size(const slab_remote_call *whole)
{
    return SLAB_MAX(8 * SLAB_MIB, slab_round_up(whole->body.size / MAX_PARTS + 1, SLAB_MIB));
}

size_t slab_remote_upload_part_count(const slab_remote_call *whole)
{
    return (whole->body.size + part_size(whole) - 1) / part_size(whole);
}

typedef struct parts {
    const slab_remote_call *whole;
    void (*name)(void *arg, slab_remote_call *part);
    slab_status (*finish)(void *arg, slab_remote_call *part, slab_error *err);
    void *arg;
} parts;

static void prepare_part(void *arg, slab_remote_call *part)
{
    const parts *state = arg;
    const slab_remote_call *whole = state->whole;
    uint64_t offset = part->index * part_size(whole);
    part->io = whole->io;
    part->service = whole->service;
    part->method = "PUT";
    part->url = whole->url;
    part->body = (slab_http_body){whole->body.pieces, offset,
                                  SLAB_MIN(part_size(whole), whole->body.size - offset)};
    state->name(state->arg, part);
}

static slab_status finish_part(void *arg, slab_remote_call *part, slab_error *err)
{
    const parts *state = arg;
    return state->finish ? state->finish(state->arg, part, err) : SLAB_OK;
}

slab_status slab_remote_upload_parts(
    const slab_remote_call *whole, void (*name)(void *arg, slab_remote_call *part),
    slab_status (*finish)(void *, slab_remote_call *, slab_error *), void *arg, slab_error *err)
{
    parts state = {whole, name, finish, arg};
    return slab_remote_batch_run(&(slab_remote_batch){slab_remote_upload_part_count(whole),
                                                      prepare_part, finish_part, &state},
                                 err);
}

/* A conditional write whose reply was lost fails when it is repeated, against its own result. */
static bool holds_already(const slab_io *io, const char *url, slab_http_body body,
                          slab_version *version)
{
    slab_buf stored = {0};
    bool same = body.size <= SLAB_MIB &&
                slab_store_get(io, url, body.size, &stored, version, NULL) == SLAB_OK &&
                stored.size == body.size;
    for (const char *at = stored.data; same && body.size;) {
        struct slab_piece piece = slab_http_body_take(&body, SIZE_MAX);
        same = memcmp(at, piece.data, piece.size) == 0;
        at += piece.size;
    }
    slab_buf_release(&stored);
    return same;
}

slab_status slab_remote_put(const slab_io *io, const char *url, const slab_put *put,
                            slab_error *err)
{
    slab_http_body body = {.pieces = put->pieces};
    for (size_t i = 0; i < put->count; i++) body.size += put->pieces[i].size;
    slab_remote_call call = {.io = io, .url = url, .body = body, .condition = put};
    SLAB_TRY(slab_service_of(io, url, &call.service, err));
    if (!call.service->put)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s: plain HTTP cannot be written to", url);
    if (!*slab_remote_place_of(call.service, url).key)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "%s is a bucket, not an object", url);
    if (put->if_match && !put->if_match->tag[0])
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s: the server does not tell versions apart",
                         url);

    slab_status rc = call.service->put(&call, err);
    slab_version version = slab_download_reply_version(&call.transfer.reply, body.size);
    if ((rc == SLAB_ERR_EXISTS || rc == SLAB_ERR_CHANGED) && call.repeated &&
        holds_already(io, url, body, &version))
        rc = SLAB_OK;
    slab_remote_call_release(&call);
    if (rc != SLAB_OK) return rc;
    if (put->written) *put->written = version;
    slab_count(io->stores->counters, SLAB_COUNT_BYTES_WRITTEN, body.size);
    return SLAB_OK;
}
