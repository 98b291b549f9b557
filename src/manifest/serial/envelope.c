#include "manifest/serial/envelope.h"

#include "base/mem.h"
#include "codec/decode.h"
#include "codec/encode.h"

#include <inttypes.h>

#define LEAST_COMPRESSED 512
/* A zstd block of 128 KiB takes at least four bytes. */
#define MAX_RATIO 32768

/* As in PNG, the odd bytes show a transfer in text mode. */
const slab_envelope slab_index_envelope = {"\x89SLAB\r\n\x1a", "index file", 2};
const slab_envelope slab_pickle_envelope = {"\x89SLABSER", "serialised dataset", 2};
const slab_envelope slab_records_envelope = {"\x89SLABREC", "list of indexed files", 2};

typedef struct header {
    char signature[SLAB_SIGNATURE_SIZE];
    slab_body body;
    uint64_t checksum;
} header;

_Static_assert(sizeof(header) == SLAB_ENVELOPE_HEADER, "the header has no padding");

static uint64_t checksum_of(const header *head)
{
    return slab_hash_of(head, offsetof(header, checksum)).low;
}

slab_status slab_envelope_close(const slab_envelope *kind, const slab_buf *body, slab_buf *out,
                                slab_error *err)
{
    SLAB_TRY(slab_buf_status(body, err));
    if (body->size > SLAB_MAX_BODY)
        return slab_fail(err, SLAB_ERR_FORMAT, "the %s would pass the limit of 2 GiB of metadata",
                         kind->noun);
    const slab_compressor zstd = {SLAB_COMPRESS_ZSTD, 1};
    size_t offset = out->size, stored = body->size;
    uint8_t *to = slab_buf_extend(out, slab_encode_bound(zstd, body->size));
    SLAB_TRY(slab_buf_status(out, err));
    if (body->size >= LEAST_COMPRESSED)
        SLAB_TRY(slab_encode(zstd, (const uint8_t *)body->data, body->size, 1, to, &stored, err));
    if (stored >= body->size) {
        stored = body->size;
        memcpy(to, body->data, stored);
    }
    header head = {
        .body = {kind->version, offset, stored, body->size, slab_hash_of(to, stored).low}};
    memcpy(head.signature, kind->signature, sizeof head.signature);
    head.checksum = checksum_of(&head);
    memcpy(out->data, &head, sizeof head);
    slab_buf_truncate(out, offset + stored);
    return SLAB_OK;
}

static slab_status damaged(const slab_envelope *kind, slab_error *err)
{
    return slab_fail(err, SLAB_ERR_FORMAT, "the %s is damaged", kind->noun);
}

slab_status slab_envelope_header(const slab_envelope *kind, const uint8_t *head, size_t got,
                                 uint64_t total, slab_body *out, slab_error *err)
{
    header h;
    if (got < SLAB_SIGNATURE_SIZE || memcmp(head, kind->signature, SLAB_SIGNATURE_SIZE) != 0)
        return slab_fail(err, SLAB_ERR_FORMAT, "not a hyperslab %s", kind->noun);
    if (got < sizeof h) return slab_fail(err, SLAB_ERR_FORMAT, "the %s is truncated", kind->noun);
    memcpy(&h, head, sizeof h);
    if (h.body.version > kind->version)
        return slab_fail(err, SLAB_ERR_FORMAT,
                         "the %s has format version %" PRIu64 ", but hyperslab " SLAB_VERSION
                         " reads up to version %" PRIu64 ": upgrade hyperslab",
                         kind->noun, h.body.version, kind->version);
    if (h.checksum != checksum_of(&h) || h.body.version == 0 || h.body.offset < sizeof h ||
        h.body.offset > INT64_MAX || h.body.stored > h.body.size ||
        h.body.size > h.body.stored * MAX_RATIO)
        return damaged(kind, err);
    if (h.body.size > SLAB_MAX_BODY)
        return slab_fail(err, SLAB_ERR_FORMAT, "the %s is past the limit of 2 GiB of metadata",
                         kind->noun);
    uint64_t end = h.body.offset + h.body.stored;
    if (total != end)
        return slab_fail(err, SLAB_ERR_FORMAT,
                         "the %s is %s: it has %" PRIu64 " bytes instead of %" PRIu64, kind->noun,
                         total < end ? "truncated" : "damaged", total, end);
    *out = h.body;
    return SLAB_OK;
}

slab_status slab_envelope_body(const slab_envelope *kind, const slab_body *body,
                               const uint8_t *stored, slab_arena *arena, slab_wire *out,
                               slab_error *err)
{
    if (slab_hash_of(stored, body->stored).low != body->checksum) return damaged(kind, err);
    const slab_codec zstd = {.id = SLAB_CODEC_ZSTD};
    slab_chunk_pipeline coding = {{&zstd, 1}, 0, body->size};
    uint8_t *plain = slab_malloc(slab_chunk_requirements(&coding).scratch);
    if (!plain || !slab_arena_adopt(arena, plain)) return slab_fail_memory(err);
    slab_decoded view = {plain, body->size, 1};
    if (body->stored == body->size) {
        memcpy(plain, stored, body->size);
    } else {
        slab_workbuf space = {0};
        slab_status rc = slab_decode(&coding, stored, body->stored, body->size,
                                     (slab_workspace){plain, &space, NULL}, &view, err);
        if (space.state) space.free_state(space.state);
        if (rc != SLAB_OK) return rc == SLAB_ERR_FORMAT ? damaged(kind, err) : rc;
    }
    *out = (slab_wire){
        .in = slab_cursor_over(view.data, view.size), .arena = arena, .version = body->version};
    return SLAB_OK;
}
