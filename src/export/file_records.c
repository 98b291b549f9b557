#include "export/file_records.h"

#include "base/mem.h"
#include "format/slab/index_file.h"
#include "manifest/serial/serial.h"

#define LEAST_STATIC_BYTES 10

slab_status slab_file_record_encode(const slab_file_record *record, const slab_manifest *manifest,
                                    slab_buf *out, slab_error *err)
{
    slab_buf bytes = {0};
    slab_status rc = slab_manifest_encode(manifest, &bytes, err);
    slab_put_text(out, record->url);
    slab_put_text(out, record->version.tag);
    slab_put_number(out, record->version.size);
    slab_put_number(out, record->static_count);
    for (size_t i = 0; i < record->static_count; i++) {
        slab_put_text(out, record->statics[i].name);
        slab_buf_le(out, record->statics[i].hash, 8);
    }
    if (rc == SLAB_OK) slab_put_bytes(out, bytes.data, bytes.size);
    slab_buf_release(&bytes);
    return rc == SLAB_OK ? slab_buf_status(out, err) : rc;
}

static void get_record(slab_wire *wire, slab_file_record *record)
{
    *record = (slab_file_record){.url = slab_get_text(wire)};
    const char *tag = slab_get_text(wire);
    if (slab_wire_require(wire, strlen(tag) < sizeof record->version.tag))
        memcpy(record->version.tag, tag, strlen(tag));
    record->version.size = slab_get_number(wire, UINT64_MAX);
    record->static_count = slab_get_count(wire, LEAST_STATIC_BYTES);
    slab_static_var *statics = slab_wire_alloc(wire, record->static_count, sizeof *statics);
    for (size_t i = 0; statics && i < record->static_count; i++) {
        statics[i].name = slab_get_text(wire);
        statics[i].hash = slab_cursor_le(&wire->in, 8);
    }
    record->statics = statics;
    record->manifest = slab_get_bytes(wire, &record->manifest_size);
}

slab_status slab_file_records_load(slab_file_records *records, const slab_io *io, const char *url,
                                   slab_error *err)
{
    slab_wire wire;
    if (!(records->index = slab_arena_strdup(&records->arena, url))) return slab_fail_memory(err);
    SLAB_TRY(slab_index_file_records(io, url, &records->arena, &wire, err));
    records->wire_version = wire.version;
    while (slab_cursor_left(&wire.in)) {
        SLAB_TRY(slab_grow(&records->items, &records->capacity, records->count + 1,
                           sizeof *records->items, err));
        slab_file_record *record = &records->items[records->count];
        get_record(&wire, record);
        SLAB_TRY(slab_wire_status(&wire, err));
        if (slab_url_is_path(record->url) && !slab_url_may_name_files(url)) continue;
        SLAB_TRY(slab_dict_put(&records->places, record->url, strlen(record->url), records->count++,
                               err));
    }
    return SLAB_OK;
}

const slab_file_record *slab_file_records_find(const slab_file_records *records, const char *url)
{
    uint64_t place;
    return slab_dict_get(&records->places, url, strlen(url), &place) ? &records->items[place]
                                                                     : NULL;
}

/* `arg` is the file and then the index, which are all that a record may name. */
static slab_status set_sources(void *arg, slab_source *sources, size_t count, slab_error *err)
{
    const slab_source *known = arg;
    for (size_t i = 0; i < count; i++) {
        if (*sources[i].url && strcmp(sources[i].url, known->url) != 0)
            return slab_fail(err, SLAB_ERR_FORMAT, "%s has a malformed record of %s", known[1].url,
                             known->url);
        sources[i] = known[!*sources[i].url];
    }
    return SLAB_OK;
}

static slab_status decode(const slab_file_records *records, const slab_file_record *record,
                          const slab_io *io, slab_manifest *manifest, slab_error *err)
{
    slab_arena *arena = &manifest->arena;
    slab_source known[] = {
        {manifest->source, slab_arena_dup(arena, &record->version, sizeof record->version)},
        {slab_arena_strdup(arena, records->index), NULL}};
    void *bytes = slab_arena_dup(arena, record->manifest, record->manifest_size);
    if (!known[0].version || !known[1].url || !bytes) return slab_fail_memory(err);
    slab_wire wire = {.in = slab_cursor_over(bytes, record->manifest_size),
                      .arena = arena,
                      .version = records->wire_version};
    SLAB_TRY(slab_manifest_decode(&wire, manifest, set_sources, known, err));
    SLAB_TRY(slab_url_secrets_inherit(&manifest->queries, io->queries, record->url, err));
    return slab_url_secrets_inherit(&manifest->queries, io->queries, records->index, err);
}

slab_status slab_file_record_decode(const slab_file_records *records,
                                    const slab_file_record *record, const slab_io *io,
                                    slab_manifest **out, slab_error *err)
{
    SLAB_TRY(slab_manifest_new("", record->url, out, err));
    slab_status rc = decode(records, record, io, *out, err);
    if (rc != SLAB_OK) {
        slab_manifest_release(*out);
        *out = NULL;
    }
    return rc;
}

void slab_file_records_release(slab_file_records *records)
{
    slab_free(records->items);
    slab_dict_release(&records->places);
    slab_arena_release(&records->arena);
}
