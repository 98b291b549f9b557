#include "export/index_files.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/parallel.h"
#include "export/inline_coords.h"
#include "export/summary.h"
#include "manifest/serial/envelope.h"

/* Files whose manifests are in memory at once. */
#define BATCH 256
/* A larger coordinate is not copied into each file's record. */
#define MAX_RECORDED_VALUES (256 * SLAB_KIB)

typedef struct slab_index_file {
    const char *url;
    slab_summary_kind kind;
    bool known;              /* `version` is the one that the dataset has */
    slab_version *version;   /* in the index's arena */
    slab_manifest *manifest; /* for its record, while its batch is in hand */
    slab_file_record record;
} slab_index_file;

slab_status slab_index_files_add(slab_index_files *files, slab_source *source,
                                 slab_summary_kind kind, slab_error *err)
{
    const char *tag = source->version ? source->version->tag : "";
    slab_hash key =
        slab_hash_more(slab_hash_of(source->url, strlen(source->url)), tag, strlen(tag));
    key = slab_hash_more(key, &kind, sizeof kind);
    uint64_t place = files->count;
    if (!slab_dict_get(&files->places, &key, sizeof key, &place)) {
        SLAB_TRY(slab_grow(&files->items, &files->capacity, place + 1, sizeof *files->items, err));
        SLAB_TRY(slab_dict_put(&files->places, &key, sizeof key, place, err));
        slab_version *version = slab_arena_alloc(files->tables->arena, 1, sizeof *version);
        if (!version) return slab_fail_memory(err);
        if (source->version) *version = *source->version;
        files->items[files->count++] = (slab_index_file){
            .url = source->url, .kind = kind, .known = source->version, .version = version};
    }
    source->version = files->items[place].version;
    return SLAB_OK;
}

static int64_t size_of(const slab_var *var)
{
    int64_t size;
    return slab_product(var->shape, var->rank, var->type.size, &size) ? size : INT64_MAX;
}

static bool is_static(const slab_manifest *dataset, const slab_var *var)
{
    const slab_var *joined = dataset ? slab_manifest_find(dataset, var->name) : NULL;
    return joined && dataset->source_count > 1 && joined->part_count == 1 &&
           size_of(joined) == size_of(var) &&
           size_of(var) <= (int64_t)SLAB_FILE_RECORD_MAX_STATIC &&
           !var->parts->layout->unreadable && !slab_part_is_inline(var->parts);
}

/* Takes the file's manifest for its record. */
static slab_status begin_record(const slab_index_files *files, slab_index_file *file,
                                slab_summary_source *source, slab_error *err)
{
    slab_manifest *manifest = file->manifest = slab_manifest_retain(source->inlined);
    slab_static_var *statics =
        slab_arena_alloc(&manifest->arena, manifest->var_count, sizeof *statics);
    if (!statics) return slab_fail_memory(err);
    file->record =
        (slab_file_record){.url = file->url, .version = *file->version, .statics = statics};
    for (size_t i = 0; i < manifest->var_count; i++) {
        slab_var *var = &manifest->vars[i], held = *var;
        if (size_of(var) > (int64_t)MAX_RECORDED_VALUES) *var = source->opened->vars[i];
        if (!is_static(files->compared, var)) continue;
        slab_static_var *item = &statics[file->record.static_count++];
        item->name = var->name;
        SLAB_TRY(slab_summary_of_var(files->tables->engine, manifest, &held, &item->hash, err));
    }
    return SLAB_OK;
}

static slab_status describe(const slab_index_files *files, slab_index_file *file, slab_error *err)
{
    const slab_index_tables *tables = files->tables;
    slab_summary_source source = {0};
    slab_status rc =
        slab_summary_describe_file(tables->engine, &tables->io, file->url, &source, err);
    if (rc == SLAB_OK && !slab_version_matches(file->version, &source.version))
        rc = slab_fail(err, SLAB_ERR_CHANGED, "%s has changed since it was opened or indexed",
                       file->url);
    if (rc == SLAB_OK) {
        *file->version = source.version;
        rc = begin_record(files, file, &source, err);
    }
    slab_summary_source_release(&source);
    return rc;
}

static slab_status summarise(void *arg, size_t index, slab_error *err)
{
    const slab_index_files *files = arg;
    slab_index_file *file = &files->items[files->first + index];
    const slab_io *io = &files->tables->io;
    if (slab_version_summary(file->version).kind) {
        const slab_file_record *earlier = slab_file_records_find(files->earlier, file->url);
        if (!earlier || !slab_version_equal(&earlier->version, file->version)) return SLAB_OK;
        file->record = *earlier;
        return slab_file_record_decode(files->earlier, earlier, io, &file->manifest, err);
    }
    /* Nothing is known of the copy that an index of version 1 has moved with. */
    if (strcmp(file->version->tag, SLAB_ANY_TAG) == 0) return SLAB_OK;
    slab_version expected = *file->version;
    slab_status rc = file->kind == SLAB_SUMMARY_DESCRIPTION && file->known
                         ? describe(files, file, err)
                         : slab_summary_sample_file(io, file->url, file->known ? &expected : NULL,
                                                    file->version, err);
    /* An earlier index can be saved again where its sources are not. */
    return rc == SLAB_ERR_NOT_FOUND && file->known ? SLAB_OK : rc;
}

/* The record shares the dataset's tables. Others stay in the file, unless the old index has them.
 */
static slab_status finish_record(slab_index_files *files, slab_index_file *file, slab_error *err)
{
    slab_manifest *manifest = file->manifest;
    slab_source unversioned = {file->url, NULL};
    for (slab_var *var = manifest->vars; var < manifest->vars + manifest->var_count; var++) {
        slab_part *parts =
            slab_arena_dup(&manifest->arena, var->parts, var->part_count * sizeof *parts);
        if (!parts) return slab_fail_memory(err);
        var->parts = parts;
        for (slab_part *part = parts; part < parts + var->part_count; part++) {
            if (part->map.kind == SLAB_MAP_INDEXED) {
                SLAB_TRY(slab_index_tables_add(files->tables, var->name, part, err));
                SLAB_TRY(slab_index_tables_store(files->tables, err));
            }
            if (slab_map_is_lazy(part->map.kind)) slab_index_tables_apply(files->tables, part);
            part->source = &unversioned;
        }
    }
    return slab_file_record_encode(&file->record, manifest, &files->records, err);
}

slab_status slab_index_files_summarise(slab_index_files *files, slab_error *err)
{
    bool slow = false;
    for (size_t i = 0; i < files->count; i++) slow |= slab_url_is_slow(files->items[i].url);
    for (files->first = 0; files->first < files->count; files->first += BATCH) {
        size_t count = SLAB_MIN(files->count - files->first, BATCH);
        SLAB_TRY(slab_parallel_bounded(files->tables->engine->pool, count,
                                       slab_parallel_width(slow), summarise, files, err));
        for (size_t i = 0; i < count; i++) {
            slab_index_file *file = &files->items[files->first + i];
            /* A file without a record is merely opened again. */
            if (file->manifest && files->records.size < SLAB_MAX_BODY / 2)
                SLAB_TRY(finish_record(files, file, err));
            slab_manifest_release(file->manifest);
            file->manifest = NULL;
        }
    }
    return SLAB_OK;
}

void slab_index_files_release(slab_index_files *files)
{
    for (size_t i = 0; i < files->count; i++) slab_manifest_release(files->items[i].manifest);
    slab_free(files->items);
    slab_dict_release(&files->places);
    slab_buf_release(&files->records);
}
