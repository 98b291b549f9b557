#include "export/index.h"

#include "base/mem.h"
#include "export/index_files.h"
#include "export/inline_coords.h"
#include "export/store_labels.h"
#include "format/slab/index_file.h"
#include "manifest/serial/envelope.h"
#include "manifest/serial/serial.h"

typedef struct writer {
    const slab_engine *engine;
    char *url;
    slab_url_secrets queries; /* of `url` */
    bool exists;
    slab_version replaced;
    slab_file_records earlier;
    slab_manifest *copy; /* what is saved, changed in place */
    slab_index_tables tables;
    slab_index_files files;
    slab_buf file;
    slab_buf body;
} writer;

static slab_status check_target(writer *w, slab_error *err)
{
    slab_object *object = NULL;
    uint8_t head[SLAB_SIGNATURE_SIZE];
    size_t got = 0;
    slab_io io = {w->engine->stores, &w->queries};
    slab_status rc = slab_object_open(&io, w->url, NULL, &object, err);
    if (rc == SLAB_OK) rc = slab_object_read_head(object, sizeof head, head, &got, err);
    w->exists = rc == SLAB_OK && slab_object_pinned(object, &w->replaced);
    slab_object_close(object);
    if (got && !slab_index_file_detect(head, got))
        return slab_fail(err, SLAB_ERR_EXISTS,
                         "%s exists and is not an index file, so it is left as it is", w->url);
    return rc == SLAB_ERR_NOT_FOUND ? SLAB_OK : rc;
}

/* For a source that reads will go to. */
static slab_status check_source(const writer *w, const char *url, slab_error *err)
{
    if (strcmp(url, w->url) == 0)
        return slab_fail(err, SLAB_ERR_EXISTS, "%s is a source of the dataset", w->url);
    if (slab_url_is_path(url) && !slab_url_may_name_files(w->url))
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "%s could not be opened, as it would point at a local file (%s): save "
                         "the index beside its sources and upload them together",
                         w->url, url);
    return SLAB_OK;
}

/* Whether the part's source is a file that describes its own bytes, unlike a file of references. */
static bool is_of_file(const slab_part *part)
{
    return part->source->version && part->layout->keys == SLAB_KEYS_NONE && !part->map.target_count;
}

static slab_status store_tables(writer *w, slab_error *err)
{
    if (!slab_buf_extend(&w->file, SLAB_ENVELOPE_HEADER)) return slab_fail_memory(err);
    for (size_t i = 0; i < w->copy->var_count; i++) {
        const slab_var *var = &w->copy->vars[i];
        for (size_t k = 0; k < var->part_count; k++)
            SLAB_TRY(slab_index_tables_add(&w->tables, var->name, &var->parts[k], err));
    }
    SLAB_TRY(slab_index_tables_store(&w->tables, err));
    for (size_t i = 0; i < w->tables.count; i++) {
        const slab_map *map = &w->tables.items[i].part.map;
        for (size_t k = 0; k < map->target_count; k++) {
            SLAB_TRY(check_source(w, map->targets[k].url, err));
            SLAB_TRY(slab_index_files_add(&w->files, (slab_source *)&map->targets[k],
                                          SLAB_SUMMARY_SAMPLE, err));
        }
    }
    return SLAB_OK;
}

/* Afterwards every source but the index itself is one that reads go to, so that opening can vet
 * them all alike. A file of references, say, is forgotten. */
static slab_status finish_part(writer *w, slab_part *part, slab_error *err)
{
    const slab_layout *layout = part->layout;
    slab_index_tables_apply(&w->tables, part);
    if (layout->unreadable) part->map = (slab_map){.kind = SLAB_MAP_TABLE};
    if (slab_part_is_inline(part)) part->map.target_count = 0;
    if (layout->unreadable || (layout->strings != SLAB_STRINGS_HEAP &&
                               (part->map.target_count || slab_part_is_inline(part)))) {
        part->source = &slab_index_self;
        return SLAB_OK;
    }
    SLAB_TRY(check_source(w, part->source->url, err));
    /* A store has no version. */
    if (part->map.kind == SLAB_MAP_KEYS || part->map.kind == SLAB_MAP_ICECHUNK) return SLAB_OK;
    slab_source *source = slab_arena_dup(&w->copy->arena, part->source, sizeof *source);
    if (!source) return slab_fail_memory(err);
    slab_summary_kind kind = is_of_file(part) ? SLAB_SUMMARY_DESCRIPTION : SLAB_SUMMARY_SAMPLE;
    part->source = source;
    return slab_index_files_add(&w->files, source, kind, err);
}

static slab_status finish_parts(writer *w, const slab_manifest *original, slab_error *err)
{
    for (size_t i = 0; i < w->copy->var_count; i++) {
        slab_var *var = &w->copy->vars[i];
        slab_part *parts =
            slab_arena_dup(&w->copy->arena, var->parts, var->part_count * sizeof *parts);
        if (!parts) return slab_fail_memory(err);
        var->parts = parts;
        for (size_t k = 0; k < var->part_count; k++) SLAB_TRY(finish_part(w, &parts[k], err));
    }
    /* A file that gave only coordinates needs a record too. */
    for (size_t i = 0; i < original->var_count; i++) {
        for (size_t k = 0; k < original->vars[i].part_count; k++) {
            const slab_part *part = &original->vars[i].parts[k];
            slab_source source = *part->source;
            if (part->layout->unreadable || !is_of_file(part) ||
                original->vars[i].storage.convention > SLAB_CONVENTION_NETCDF4 ||
                check_source(w, source.url, NULL) != SLAB_OK)
                continue;
            SLAB_TRY(slab_index_files_add(&w->files, &source, SLAB_SUMMARY_DESCRIPTION, err));
        }
    }
    return SLAB_OK;
}

static slab_status store(writer *w, slab_error *err)
{
    const char *name = strrchr(w->url, '/');
    char *folder = slab_arena_dup(&w->copy->arena, w->url, (size_t)(name - w->url));
    if (!folder) return slab_fail_memory(err);
    slab_buf records = {0};
    slab_status rc = SLAB_OK;
    if (w->files.records.size) {
        slab_buf_extend(&records, SLAB_ENVELOPE_HEADER);
        rc = slab_envelope_close(&slab_records_envelope, &w->files.records, &records, err);
    }
    slab_put_text(&w->body, folder);
    slab_put_number(&w->body, w->file.size);
    slab_put_number(&w->body, records.size);
    if (rc == SLAB_OK && records.size) slab_buf_add(&w->file, records.data, records.size);
    slab_buf_release(&records);
    SLAB_TRY(rc);
    SLAB_TRY(slab_manifest_encode(w->copy, &w->body, err));
    SLAB_TRY(slab_envelope_close(&slab_index_envelope, &w->body, &w->file, err));

    bool conditional = w->exists && !slab_url_is_path(w->url) && w->replaced.tag[0];
    slab_put put = {.pieces = &(struct slab_piece){w->file.data, w->file.size},
                    .count = 1,
                    .sync = true,
                    .if_absent = !w->exists,
                    .if_match = conditional ? &w->replaced : NULL};
    return slab_store_put(&(slab_io){w->engine->stores, &w->queries}, w->url, &put, err);
}

static slab_status write_index(writer *w, const slab_manifest *manifest, bool compared,
                               const char *target, slab_error *err)
{
    /* A target under a source's URL gets that URL's query, unless it has its own. */
    for (size_t i = 0; i < manifest->queries.count; i++) {
        const struct slab_query *query = &manifest->queries.items[i];
        SLAB_TRY(slab_url_secrets_add(&w->queries, query->url, query->query, err));
    }
    SLAB_TRY(slab_url_resolve(target, NULL, &w->queries, &w->url, err));
    SLAB_TRY(check_target(w, err));
    slab_io io = {w->engine->stores, &w->queries};
    if (w->exists) SLAB_TRY(slab_file_records_load(&w->earlier, &io, w->url, err));
    SLAB_TRY(slab_inline_coordinates(w->engine, manifest, NULL, &w->copy, err));
    SLAB_TRY(slab_store_labels_record(w->engine, manifest, w->copy, err));

    w->tables = (slab_index_tables){w->engine, io, &w->copy->arena, .file = &w->file};
    w->files = (slab_index_files){&w->tables, &w->earlier, .compared = compared ? manifest : NULL};
    SLAB_TRY(store_tables(w, err));
    SLAB_TRY(finish_parts(w, manifest, err));
    SLAB_TRY(slab_index_files_summarise(&w->files, err));
    return store(w, err);
}

slab_status slab_index_file_write(const slab_engine *engine, const slab_manifest *manifest,
                                  bool compared, const char *target, slab_error *err)
{
    writer w = {.engine = engine};
    slab_status rc = write_index(&w, manifest, compared, target, err);
    slab_index_files_release(&w.files);
    slab_index_tables_release(&w.tables);
    slab_file_records_release(&w.earlier);
    slab_free(w.url);
    slab_url_secrets_release(&w.queries);
    slab_buf_release(&w.file);
    slab_buf_release(&w.body);
    slab_manifest_release(w.copy);
    return rc;
}
