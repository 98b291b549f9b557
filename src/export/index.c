#include "export/index.h"

#include "base/mem.h"
#include "base/parallel.h"
#include "export/inline_coords.h"
#include "format/slab/index_file.h"
#include "manifest/serial/envelope.h"
#include "manifest/serial/pages.h"
#include "manifest/serial/serial.h"

/* A table of no more entries is smaller than the recipe for loading it. */
#define SMALL_TABLE 4

/* A part of the copy, with its table on the way into the file. */
typedef struct item {
    const slab_var *var;
    slab_part *part;
    slab_entry *loaded; /* a small table that was loaded for it */
    slab_paged paged;
} item;

/* An object whose version must be asked for. */
typedef struct probe {
    const char *url;
    slab_version *version;
    bool optional; /* if the object is absent, the version's size stays zero */
} probe;

/* How a source's version is recorded. A Zarr store is no object, and so has none. */
typedef enum versioning { UNVERSIONED, VERSIONED, VERSIONED_IF_THERE } versioning;

typedef struct writer {
    const slab_engine *engine;
    char *url;
    slab_url_secrets queries; /* of `url` */
    bool exists;
    slab_version replaced;
    slab_manifest *copy; /* what is saved, changed in place */
    bool remote;         /* some source is */
    item *items;
    size_t item_count;
    probe *probes;
    size_t probe_count;
    size_t probe_capacity;
    slab_dict probed; /* url to its place in `probes` */
    slab_buf file;
    slab_buf body;
} writer;

static const slab_source this_index = {"", NULL};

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

static slab_status list_parts(writer *w, slab_error *err)
{
    size_t total = 0;
    for (size_t i = 0; i < w->copy->var_count; i++) total += w->copy->vars[i].part_count;
    if (!(w->items = slab_calloc(total, sizeof *w->items))) return slab_fail_memory(err);
    for (slab_var *var = w->copy->vars; var < w->copy->vars + w->copy->var_count; var++) {
        slab_part *parts =
            slab_arena_dup(&w->copy->arena, var->parts, var->part_count * sizeof *parts);
        if (!parts) return slab_fail_memory(err);
        var->parts = parts;
        for (slab_part *part = parts; part < parts + var->part_count; part++) {
            w->items[w->item_count++] = (item){.var = var, .part = part};
            if (part->layout->unreadable) part->map = (slab_map){.kind = SLAB_MAP_TABLE};
            w->remote |= !slab_url_is_local(part->source->url);
        }
    }
    return SLAB_OK;
}

/* Leaves the part with either pages or a TABLE map. */
static slab_status load_table(void *arg, size_t index, slab_error *err)
{
    const writer *w = arg;
    item *it = &w->items[index];
    slab_map *map = &it->part->map;
    if (map->kind == SLAB_MAP_HDF5 || map->kind == SLAB_MAP_INDEXED) {
        slab_io io = {w->engine->stores, &w->copy->queries};
        size_t count = 0;
        slab_status rc = w->engine->loaders->table(&io, it->part, &it->loaded, &count, err);
        if (rc != SLAB_OK) {
            it->loaded = NULL;
            slab_error_prefix(err, "array '%s'", it->var->name);
            return rc;
        }
        map->kind = SLAB_MAP_TABLE;
        map->entries = it->loaded;
        map->entry_count = count;
    }
    if (map->kind != SLAB_MAP_TABLE || map->entry_count <= SMALL_TABLE ||
        slab_part_is_inline(it->part))
        return SLAB_OK;
    SLAB_TRY(slab_pages_encode(map, map->entries, map->entry_count, &it->paged, err));
    slab_free(it->loaded);
    it->loaded = NULL;
    return SLAB_OK;
}

/* Gives the part its final map, whose targets are its own to change. */
static slab_status settle_map(writer *w, item *it, slab_error *err)
{
    slab_arena *arena = &w->copy->arena;
    slab_map *map = &it->part->map;
    slab_paged *paged = &it->paged;
    if (paged->pages.size) {
        slab_page *pages = (slab_page *)paged->pages.data;
        for (size_t i = 0; i < paged->pages.size / sizeof *pages; i++)
            pages[i].offset += w->file.size;
        slab_buf_add(&w->file, paged->bytes.data, paged->bytes.size);
        slab_buf_release(&paged->bytes);
        *map = (slab_map){.kind = SLAB_MAP_INDEXED,
                          .targets = (slab_source *)paged->targets.data,
                          .target_count = paged->targets.size / sizeof(slab_source),
                          .blob = (uint8_t *)paged->blob.data,
                          .blob_size = paged->blob.size,
                          .loader_args = (uint8_t *)pages,
                          .loader_args_size = paged->pages.size,
                          .index_source = &this_index};
        return SLAB_OK;
    }
    if (map->kind != SLAB_MAP_TABLE) return SLAB_OK;
    slab_subtable used = {0};
    slab_status rc = SLAB_OK;
    for (size_t i = 0; i < map->entry_count && rc == SLAB_OK; i++)
        rc = slab_subtable_add(&used, map, map->entries[i], err);
    if (rc == SLAB_OK) rc = slab_subtable_map(&used, arena, map, err);
    slab_subtable_release(&used);
    return rc;
}

/* For a source that reads will go to. */
static slab_status admit(writer *w, slab_source *source, versioning how, slab_error *err)
{
    if (strcmp(source->url, w->url) == 0)
        return slab_fail(err, SLAB_ERR_EXISTS, "%s is a source of the dataset", w->url);
    if (slab_url_is_local(source->url) && !slab_url_is_local(w->url))
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "%s could not be opened, as it would point at a local file (%s): save "
                         "the index beside its sources and upload them together",
                         w->url, source->url);
    w->remote |= !slab_url_is_local(source->url);
    if (source->version || how == UNVERSIONED) return SLAB_OK;
    uint64_t index = w->probe_count;
    if (!slab_dict_get(&w->probed, source->url, strlen(source->url), &index)) {
        SLAB_TRY(slab_grow(&w->probes, &w->probe_capacity, index + 1, sizeof(probe), err));
        SLAB_TRY(slab_dict_put(&w->probed, source->url, strlen(source->url), index, err));
        slab_version *version = slab_arena_alloc(&w->copy->arena, 1, sizeof *version);
        if (!version) return slab_fail_memory(err);
        w->probes[w->probe_count++] = (probe){source->url, version, how == VERSIONED_IF_THERE};
    }
    source->version = w->probes[index].version;
    return SLAB_OK;
}

/* A Zarr array's metadata object stands in for it: rewriting or resizing the array changes that. A
 * store with consolidated metadata may lack the object. */
static slab_status admit_metadata(writer *w, slab_part *part, slab_error *err)
{
    slab_arena *arena = &w->copy->arena;
    slab_map *map = &part->map;
    slab_source *home = slab_arena_alloc(arena, 1, sizeof *home);
    if (!home) return slab_fail_memory(err);
    if (map->index_source)
        *home = *map->index_source;
    else
        home->url = slab_arena_sprintf(arena, "%s/%s%s%s", part->source->url, map->path,
                                       *map->path ? "/" : "", map->metadata_key);
    map->index_source = home;
    return home->url ? admit(w, home, VERSIONED_IF_THERE, err) : slab_fail_memory(err);
}

/* Afterwards every source but the index itself is one that reads go to, so that opening can vet
 * them all alike. A file of references, say, is forgotten. */
static slab_status settle_sources(writer *w, slab_part *part, slab_error *err)
{
    for (size_t i = 0; i < part->map.target_count; i++)
        SLAB_TRY(admit(w, (slab_source *)&part->map.targets[i], VERSIONED, err));
    bool heap = !part->layout->unreadable && part->layout->strings == SLAB_STRINGS_HEAP;
    if (part->layout->unreadable ||
        (!heap && (part->map.target_count || slab_part_is_inline(part)))) {
        part->source = &this_index;
        return SLAB_OK;
    }
    slab_source *source = slab_arena_dup(&w->copy->arena, part->source, sizeof *source);
    if (!source) return slab_fail_memory(err);
    part->source = source;
    if (part->map.kind != SLAB_MAP_KEYS) return admit(w, source, VERSIONED, err);
    SLAB_TRY(admit(w, source, UNVERSIONED, err));
    return part->map.metadata_key ? admit_metadata(w, part, err) : SLAB_OK;
}

static slab_status ask_version(void *arg, size_t index, slab_error *err)
{
    const writer *w = arg;
    slab_io io = {w->engine->stores, &w->copy->queries};
    const probe *asked = &w->probes[index];
    slab_object *object = NULL;
    slab_status rc = slab_object_open(&io, asked->url, NULL, &object, err);
    if (rc == SLAB_OK) rc = slab_object_stat(object, asked->version, err);
    slab_object_close(object);
    return rc == SLAB_ERR_NOT_FOUND && asked->optional ? SLAB_OK : rc;
}

static slab_status for_each(writer *w, size_t count, slab_task_fn task, slab_error *err)
{
    slab_pool *pool = w->engine->pool;
    return count ? slab_parallel_bounded(pool, count, slab_parallel_width(w->remote), task, w, err)
                 : SLAB_OK;
}

static slab_status store(writer *w, slab_error *err)
{
    const char *name = strrchr(w->url, '/');
    char *folder = slab_arena_dup(&w->copy->arena, w->url, (size_t)(name - w->url));
    if (!folder) return slab_fail_memory(err);
    slab_put_text(&w->body, folder);
    SLAB_TRY(slab_manifest_encode(w->copy, &w->body, err));
    SLAB_TRY(slab_envelope_close(&slab_index_envelope, &w->body, &w->file, err));

    bool conditional = w->exists && !slab_url_is_local(w->url) && w->replaced.tag[0];
    slab_put put = {.pieces = &(struct slab_piece){w->file.data, w->file.size},
                    .count = 1,
                    .sync = true,
                    .if_absent = !w->exists,
                    .if_match = conditional ? &w->replaced : NULL};
    return slab_store_put(&(slab_io){w->engine->stores, &w->queries}, w->url, &put, err);
}

static slab_status write_index(writer *w, const slab_manifest *manifest, const char *target,
                               slab_error *err)
{
    /* A target under a source's URL gets that URL's query, unless it has its own. */
    for (size_t i = 0; i < manifest->queries.count; i++) {
        const struct slab_query *query = &manifest->queries.items[i];
        SLAB_TRY(slab_url_secrets_add(&w->queries, query->url, query->query, err));
    }
    SLAB_TRY(slab_url_resolve(target, NULL, &w->queries, &w->url, err));
    SLAB_TRY(check_target(w, err));
    SLAB_TRY(slab_inline_coordinates(w->engine, manifest, NULL, &w->copy, err));
    SLAB_TRY(list_parts(w, err));
    SLAB_TRY(for_each(w, w->item_count, load_table, err));
    if (!slab_buf_extend(&w->file, SLAB_ENVELOPE_HEADER)) return slab_fail_memory(err);
    for (size_t i = 0; i < w->item_count; i++) {
        SLAB_TRY(settle_map(w, &w->items[i], err));
        SLAB_TRY(settle_sources(w, w->items[i].part, err));
    }
    SLAB_TRY(for_each(w, w->probe_count, ask_version, err));
    for (size_t i = 0; i < w->item_count; i++) {
        slab_map *map = &w->items[i].part->map;
        if (map->kind == SLAB_MAP_KEYS && map->index_source && map->index_source->version &&
            map->index_source->version->size == 0)
            map->index_source = NULL;
    }
    return store(w, err);
}

slab_status slab_index_file_write(const slab_engine *engine, const slab_manifest *manifest,
                                  const char *target, slab_error *err)
{
    writer w = {.engine = engine};
    slab_status rc = write_index(&w, manifest, target, err);
    for (size_t i = 0; i < w.item_count; i++) {
        slab_free(w.items[i].loaded);
        slab_paged_release(&w.items[i].paged);
    }
    slab_free(w.items);
    slab_free(w.probes);
    slab_free(w.url);
    slab_dict_release(&w.probed);
    slab_url_secrets_release(&w.queries);
    slab_buf_release(&w.file);
    slab_buf_release(&w.body);
    slab_manifest_release(w.copy);
    return rc;
}
