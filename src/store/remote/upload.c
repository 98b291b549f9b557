#include "store/remote/upload.h"

#include "store/remote/request.h"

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
