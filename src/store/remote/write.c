#include "store/remote/write.h"

#include "store/remote/address.h"
#include "store/remote/request.h"
#include "store/remote/service.h"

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

    io->stores->remote->has_written = true;
    const slab_remote_call model = call;
    slab_status rc = call.service->put(&call, err);
    /* Ceph compares If-Match with the ETag less its quotes. */
    if (rc == SLAB_ERR_CHANGED && !call.repeated && put->if_match && put->if_match->tag[0] == '"' &&
        call.service->id == SLAB_SERVICE_S3) {
        slab_version bare = {put->if_match->size, ""};
        memcpy(bare.tag, put->if_match->tag + 1, strcspn(put->if_match->tag + 1, "\""));
        slab_put again = *put;
        again.if_match = &bare;
        slab_remote_call_release(&call);
        call = model;
        call.condition = &again;
        rc = call.service->put(&call, err);
        call.condition = put;
    }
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

slab_status slab_remote_copy(const slab_io *io, const char *from, const char *to, slab_error *err)
{
    slab_remote_call call = {.io = io, .url = to, .copy_from = from};
    SLAB_TRY(slab_service_of(io, to, &call.service, err));
    slab_remote_place source = slab_remote_place_of(call.service, from);
    size_t bucket = (size_t)(source.key - from);
    if (!call.service->copy || !*source.key || strncmp(from, to, bucket) != 0)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s is not in the bucket of %s", from, to);
    slab_status rc = call.service->copy(&call, err);
    slab_remote_call_release(&call);
    return rc;
}
