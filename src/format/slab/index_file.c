/* An index file is an envelope. Its body is the folder it was saved in, from version 2 on the
 * offset and size of its records of single files, and then a manifest. In that manifest the empty
 * url stands for the index file itself. */
#include "format/slab/index_file.h"

#include "base/mem.h"
#include "manifest/serial/envelope.h"
#include "manifest/serial/pages.h"
#include "manifest/serial/serial.h"

/* Spans up to this size are read without first asking whether the file is that long. */
#define TRUSTED_SPAN ((uint64_t)16 << 20)

bool slab_index_file_detect(const uint8_t *head, size_t size)
{
    return size >= SLAB_SIGNATURE_SIZE &&
           memcmp(head, slab_index_envelope.signature, SLAB_SIGNATURE_SIZE) == 0;
}

/* Loads the envelope that is the `size` bytes at `offset`, whose first `got` are `head`. */
static slab_status load_envelope(const slab_envelope *kind, slab_object *file, uint64_t offset,
                                 uint64_t size, const uint8_t *head, size_t got, slab_arena *arena,
                                 slab_wire *wire, slab_error *err)
{
    slab_body body;
    SLAB_TRY(slab_envelope_header(kind, head, got, size, &body, err));
    if (got == size) return slab_envelope_body(kind, &body, head + body.offset, arena, wire, err);
    uint8_t *stored = slab_malloc(body.stored);
    if (!stored) return slab_fail_memory(err);
    slab_status rc = slab_object_read(file, offset + body.offset, body.stored, stored, err);
    if (rc == SLAB_OK) rc = slab_envelope_body(kind, &body, stored, arena, wire, err);
    slab_free(stored);
    return rc;
}

typedef struct preamble {
    const char *saved_in;
    uint64_t records_offset;
    uint64_t records_size;
} preamble;

static slab_status load_body(slab_object *file, const uint8_t *head, size_t got, slab_arena *arena,
                             preamble *start, slab_wire *wire, slab_error *err)
{
    slab_version version;
    SLAB_TRY(slab_object_stat(file, &version, err));
    SLAB_TRY(
        load_envelope(&slab_index_envelope, file, 0, version.size, head, got, arena, wire, err));
    *start = (preamble){.saved_in = slab_get_text(wire)};
    if (wire->version == 1) return SLAB_OK;
    start->records_offset = slab_get_number(wire, version.size);
    start->records_size = slab_get_number(wire, version.size);
    return SLAB_OK;
}

static slab_status load_records(slab_object *file, slab_arena *arena, slab_wire *out,
                                slab_error *err)
{
    uint8_t head[SLAB_ENVELOPE_HEADER];
    size_t got;
    preamble start;
    slab_wire wire;
    slab_arena scratch = {0};
    SLAB_TRY(slab_object_read_head(file, sizeof head, head, &got, err));
    slab_status rc = load_body(file, head, got, &scratch, &start, &wire, err);
    slab_arena_release(&scratch);
    if (rc != SLAB_OK || start.records_size < sizeof head) return rc;
    SLAB_TRY(slab_object_read(file, start.records_offset, sizeof head, head, err));
    return load_envelope(&slab_records_envelope, file, start.records_offset, start.records_size,
                         head, sizeof head, arena, out, err);
}

slab_status slab_index_file_records(const slab_io *io, const char *url, slab_arena *arena,
                                    slab_wire *out, slab_error *err)
{
    slab_object *file = NULL;
    *out = (slab_wire){0};
    slab_status rc = slab_object_open(io, url, NULL, &file, err);
    if (rc == SLAB_OK) rc = load_records(file, arena, out, err);
    slab_object_close(file);
    return rc == SLAB_ERR_NOT_FOUND || rc == SLAB_ERR_FORMAT ? SLAB_OK : rc;
}

typedef struct placing {
    const slab_format_request *request;
    const char *saved_in;
} placing;

static slab_status place(void *arg, slab_source *sources, size_t count, slab_error *err)
{
    const placing *self = arg;
    return slab_index_file_place(self->request, self->saved_in, sources, count, err);
}

slab_status slab_index_file_open(const slab_format_request *request, slab_error *err)
{
    slab_wire wire;
    preamble start;
    SLAB_TRY(load_body(request->file, request->head, request->head_size, &request->manifest->arena,
                       &start, &wire, err));
    placing self = {request, start.saved_in};
    return slab_manifest_decode(&wire, request->manifest, place, &self, err);
}

static slab_status load_table(slab_object *file, const slab_map *map, slab_entry **entries,
                              size_t *count, slab_error *err)
{
    uint64_t offset, size;
    slab_version version = {.size = UINT64_MAX};
    bool sane = slab_pages_span(map, &offset, &size);
    if (sane && size > TRUSTED_SPAN) SLAB_TRY(slab_object_stat(file, &version, err));
    if (!sane || size > version.size)
        return slab_fail(err, SLAB_ERR_FORMAT, "%s: a chunk table lies outside the index file",
                         map->index_source->url);
    uint8_t *bytes = slab_malloc(size);
    if (!bytes) return slab_fail_memory(err);
    slab_status rc = slab_object_read(file, offset, size, bytes, err);
    if (rc == SLAB_OK) {
        rc = slab_pages_decode(map, bytes, entries, count, err);
        if (rc != SLAB_OK) slab_error_prefix(err, "%s", map->index_source->url);
    }
    slab_free(bytes);
    return rc;
}

/* The checksums of the pages stand in for a version, so a dataset outlives the saving of the same
 * tables over its index file. */
slab_status slab_index_file_table(const slab_io *io, const slab_part *part, slab_entry **entries,
                                  size_t *count, slab_error *err)
{
    slab_object *file;
    SLAB_TRY(slab_object_open(io, part->map.index_source->url, NULL, &file, err));
    slab_status rc = load_table(file, &part->map, entries, count, err);
    slab_object_close(file);
    return rc;
}
