/* An index file is an envelope whose body is the folder it was saved in and then a manifest. In
 * that manifest the empty url stands for the index file itself. */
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

static slab_status load_body(const slab_format_request *request, slab_wire *wire, slab_error *err)
{
    const slab_envelope *kind = &slab_index_envelope;
    slab_arena *arena = &request->manifest->arena;
    slab_version version;
    slab_body body;
    SLAB_TRY(slab_object_stat(request->file, &version, err));
    SLAB_TRY(
        slab_envelope_header(kind, request->head, request->head_size, version.size, &body, err));
    if (request->head_size == version.size)
        return slab_envelope_body(kind, &body, request->head + body.offset, arena, wire, err);
    uint8_t *stored = slab_malloc(body.stored);
    if (!stored) return slab_fail_memory(err);
    slab_status rc = slab_object_read(request->file, body.offset, body.stored, stored, err);
    if (rc == SLAB_OK) rc = slab_envelope_body(kind, &body, stored, arena, wire, err);
    slab_free(stored);
    return rc;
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
    SLAB_TRY(load_body(request, &wire, err));
    placing self = {request, slab_get_text(&wire)};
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

/* The checksums in the recipe stand in for a version, so a dataset outlives the saving of the same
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
