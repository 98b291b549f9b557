#include "export/summary.h"

#include "base/checked.h"
#include "base/mem.h"
#include "cf/time.h"
#include "export/inline_coords.h"
#include "format/open.h"
#include "manifest/serial/wire.h"

/* A sample is the head of a file and some runs at even steps up to its end. */
#define SAMPLE_HEAD (32 * SLAB_KIB)
#define SAMPLE_RUN (4 * SLAB_KIB)
#define SAMPLE_RUNS 3
#define SAMPLE_SIZE (SAMPLE_HEAD + SAMPLE_RUNS * SAMPLE_RUN)

static slab_status hash_sample(slab_object *file, uint8_t *bytes, slab_version *version,
                               slab_error *err)
{
    size_t got;
    SLAB_TRY(slab_object_read_head(file, SAMPLE_SIZE, bytes, &got, err));
    SLAB_TRY(slab_object_stat(file, version, err));
    slab_range runs[SAMPLE_RUNS];
    for (size_t i = 0; version->size > SAMPLE_SIZE && i < SAMPLE_RUNS; i++) {
        uint64_t end = version->size - version->size / SAMPLE_RUNS * i;
        runs[i] = (slab_range){end - SAMPLE_RUN, SAMPLE_RUN, bytes + SAMPLE_HEAD + i * SAMPLE_RUN};
    }
    if (version->size > SAMPLE_SIZE)
        SLAB_TRY(slab_object_read_ranges(file, runs, SAMPLE_RUNS, err));
    slab_hash hash = slab_hash_more(slab_hash_of(bytes, got), &version->size, sizeof version->size);
    *version = slab_version_with_summary(version, (slab_summary){SLAB_SUMMARY_SAMPLE, hash.low});
    return slab_object_unchanged(file, err);
}

slab_status slab_summary_sample_file(const slab_io *io, const char *url,
                                     const slab_version *expected, slab_version *out,
                                     slab_error *err)
{
    slab_object *file;
    SLAB_TRY(slab_object_open(io, url, expected, &file, err));
    uint8_t *bytes = slab_malloc(SAMPLE_SIZE);
    slab_status rc = bytes ? hash_sample(file, bytes, out, err) : slab_fail_memory(err);
    slab_free(bytes);
    slab_object_close(file);
    return rc;
}

/* Takes `bytes` into the hash and empties them. */
static slab_status absorb(slab_hash *hash, slab_buf *bytes, slab_error *err)
{
    slab_status rc = slab_buf_status(bytes, err);
    if (rc == SLAB_OK) *hash = slab_hash_more(*hash, bytes->data, bytes->size);
    slab_buf_release(bytes);
    return rc;
}

/* Zarr's attributes are in its maps' hashes, where their order and spelling do not count. */
static slab_status hash_description(const slab_var *var, slab_hash *hash, slab_error *err)
{
    const slab_map *map = &var->parts->map;
    slab_buf bytes = {0};
    slab_put_text(&bytes, var->name);
    slab_put_type(&bytes, var->type);
    slab_put_shape(&bytes, var->shape, (size_t)var->rank);
    for (int axis = 0; var->dims && axis < var->rank; axis++)
        slab_put_text(&bytes, var->dims[axis]);
    if (map->kind == SLAB_MAP_KEYS)
        slab_put_number(&bytes, map->metadata_hash);
    else
        slab_put_attrs(&bytes, var->attrs);
    return absorb(hash, &bytes, err);
}

static slab_status hash_values(const slab_engine *engine, const slab_manifest *manifest,
                               const slab_var *var, slab_hash *hash, slab_error *err)
{
    slab_engine uncached = *engine;
    uncached.cache_data = false;
    int64_t count;
    void *values;
    if (!slab_product(var->shape, var->rank, 1, &count)) return slab_fail_memory(err);
    SLAB_TRY(
        slab_engine_read_all(&uncached, manifest, var, false, SLAB_DTYPE(NONE, 0), &values, err));
    if (slab_dtype_is_variable(var->type)) {
        const slab_string *strings = values;
        for (int64_t i = 0; i < count; i++)
            *hash = slab_hash_more(*hash, strings[i].data, strings[i].size);
        slab_strings_free(values, (size_t)count);
    } else {
        *hash = slab_hash_more(*hash, values, (size_t)count * var->type.size);
    }
    slab_free(values);
    return SLAB_OK;
}

slab_status slab_summary_of_var(const slab_engine *engine, const slab_manifest *manifest,
                                const slab_var *var, uint64_t *out, slab_error *err)
{
    slab_hash hash = {0};
    SLAB_TRY(hash_description(var, &hash, err));
    SLAB_TRY(hash_values(engine, manifest, var, &hash, err));
    *out = hash.low;
    return SLAB_OK;
}

/* Damage shows in a hash as the absence of the values. */
static slab_status unless_damaged(slab_status rc)
{
    return rc == SLAB_ERR_FORMAT || rc == SLAB_ERR_UNSUPPORTED ? SLAB_OK : rc;
}

static bool has_values(const slab_var *var)
{
    return !var->parts->layout->unreadable && slab_part_is_inline(var->parts) &&
           var->parts->map.entry_count > 0;
}

static slab_status inline_source(const slab_engine *engine, slab_summary_source *source,
                                 slab_error *err)
{
    slab_engine uncached = *engine;
    uncached.cache_data = false;
    slab_error problem;
    SLAB_TRY(slab_inline_coordinates(&uncached, source->opened, &problem, &source->inlined, err));
    if (unless_damaged(problem.code) != SLAB_OK) return slab_error_copy(err, &problem);
    return slab_manifest_seal(source->inlined, err);
}

void slab_summary_source_release(slab_summary_source *source)
{
    slab_manifest_release(source->opened);
    slab_manifest_release(source->inlined);
    *source = (slab_summary_source){0};
}

slab_status slab_summary_describe_file(const slab_engine *engine, const slab_io *io,
                                       const char *url, slab_summary_source *out, slab_error *err)
{
    SLAB_TRY(slab_format_open(io, engine->pool, url, NULL, &out->opened, err));
    const slab_manifest *opened = out->opened;
    const slab_source *source = opened->var_count ? opened->vars->parts->source : NULL;
    if (!source || !source->version || strcmp(source->url, url) != 0)
        return slab_fail(err, SLAB_ERR_CHANGED, "%s has changed since it was opened or indexed",
                         url);
    SLAB_TRY(inline_source(engine, out, err));
    SLAB_TRY(slab_summary_sample_file(io, url, source->version, &out->version, err));

    slab_hash hash = {slab_version_summary(&out->version).hash, 0};
    slab_buf bytes = {0};
    for (size_t i = 0; i < opened->group_count; i++)
        slab_put_attrs(&bytes, opened->groups[i].attrs);
    for (size_t i = 0; i < opened->var_count; i++)
        if (!opened->vars[i].parts->layout->unreadable)
            slab_put_layout(&bytes, opened->vars[i].parts->layout);
    SLAB_TRY(absorb(&hash, &bytes, err));
    for (size_t i = 0; i < opened->var_count; i++) {
        const slab_var *inlined = &out->inlined->vars[i];
        SLAB_TRY(hash_description(&opened->vars[i], &hash, err));
        /* Whether opening keeps a scalar depends on the store. */
        if (inlined->rank && has_values(inlined))
            SLAB_TRY(unless_damaged(hash_values(engine, out->inlined, inlined, &hash, err)));
    }
    out->version = slab_version_with_summary(&out->version,
                                             (slab_summary){SLAB_SUMMARY_DESCRIPTION, hash.low});
    return SLAB_OK;
}

static size_t group_size(const char *name)
{
    const char *slash = strrchr(name, '/');
    return slash ? (size_t)(slash - name) : 0;
}

/* Whether the group named by `size` bytes of `group` holds `name`, directly or not. */
static bool encloses(const char *group, size_t size, const char *name)
{
    return !size || (strncmp(group, name, size) == 0 && name[size] == '/');
}

/* Of the dimensions' coordinates with dates that are in the group of the array `name`. */
static slab_status hash_times(const slab_engine *engine, const slab_manifest *store,
                              const char *name, uint64_t *out, slab_error *err)
{
    size_t size = group_size(name);
    *out = 1;
    for (const slab_var *var = store->vars; var < store->vars + store->var_count; var++) {
        if (var->rank != 1 || !var->dims || group_size(var->name) != size ||
            !encloses(name, size, var->name) ||
            strcmp(var->dims[0], var->name + size + (size > 0)) != 0 ||
            !slab_var_is_dated(var, NULL))
            continue;
        uint64_t hash = 0;
        SLAB_TRY(unless_damaged(slab_summary_of_var(engine, store, var, &hash, err)));
        *out += hash << 1;
    }
    return SLAB_OK;
}

slab_status slab_summary_note_times(const slab_engine *engine, slab_manifest *store,
                                    slab_error *err)
{
    slab_dict by_group = {0};
    slab_status rc = SLAB_OK;
    for (size_t i = 0; rc == SLAB_OK && i < store->var_count; i++) {
        const char *name = store->vars[i].name;
        slab_map *map = (slab_map *)&store->vars[i].parts->map;
        if (map->kind != SLAB_MAP_KEYS || !map->metadata_hash || map->labels_hash) continue;
        if (slab_dict_get(&by_group, name, group_size(name), &map->times_hash)) continue;
        rc = hash_times(engine, store, name, &map->times_hash, err);
        if (rc == SLAB_OK)
            rc = slab_dict_put(&by_group, name, group_size(name), map->times_hash, err);
    }
    slab_dict_release(&by_group);
    return rc;
}

/* Sums, since the order of arrays and attributes depends on where the metadata was read. */
static slab_status hash_labels(const slab_engine *engine, const slab_summary_source *store,
                               const char *name, uint64_t *out, slab_error *err)
{
    const slab_manifest *opened = store->opened;
    uint64_t sum = 0;
    for (const slab_group *group = opened->groups; group < opened->groups + opened->group_count;
         group++) {
        if (!encloses(group->name, strlen(group->name), name)) continue;
        for (size_t i = 0; i < group->attrs.count; i++) {
            slab_hash hash = {0};
            slab_buf bytes = {0};
            slab_put_attrs(&bytes, (slab_attrs){&group->attrs.items[i], 1});
            SLAB_TRY(absorb(&hash, &bytes, err));
            sum += hash.low;
        }
    }
    for (size_t i = 0; i < opened->var_count; i++) {
        const slab_var *var = &store->inlined->vars[i];
        if (!has_values(var) || !encloses(var->name, group_size(var->name), name)) continue;
        slab_hash hash = {0};
        SLAB_TRY(hash_description(&opened->vars[i], &hash, err));
        SLAB_TRY(hash_values(engine, store->inlined, var, &hash, err));
        sum += hash.low;
    }
    *out = sum | 1;
    return SLAB_OK;
}

slab_status slab_summary_of_labels(const slab_engine *engine, const slab_io *io,
                                   const slab_part *part, uint64_t *labels, uint64_t *times,
                                   slab_error *err)
{
    const slab_map *map = &part->map;
    *labels = *times = 1;
    if (!*map->path) return SLAB_OK; /* a root array is alone in its store */
    char *group = slab_memdup(map->path, group_size(map->path));
    if (!group) return slab_fail_memory(err);
    bool v3 = map->metadata_key && strcmp(map->metadata_key, "zarr.json") == 0;
    slab_format_options options = {.group = *group ? group : NULL, .zarr_format = v3 ? 3 : 2};
    slab_status rc = SLAB_ERR_CHANGED;
    /* Remote consolidated metadata is seen to be stale only as a coordinate is read. */
    for (int attempt = 0; attempt < 2 && rc == SLAB_ERR_CHANGED; attempt++) {
        slab_summary_source store = {0};
        slab_error outcome;
        options.consolidated = attempt ? SLAB_CONSOLIDATED_FALSE : SLAB_CONSOLIDATED_AUTO;
        rc = slab_format_open(io, engine->pool, part->source->url, &options, &store.opened,
                              &outcome);
        if (rc == SLAB_OK) rc = inline_source(engine, &store, &outcome);
        if (rc == SLAB_OK) rc = hash_labels(engine, &store, map->path, labels, &outcome);
        if (rc == SLAB_OK && map->times_hash)
            rc = hash_times(engine, store.opened, map->path, times, &outcome);
        slab_summary_source_release(&store);
        if (attempt && (rc == SLAB_ERR_UNSUPPORTED || rc == SLAB_ERR_DENIED))
            rc = SLAB_ERR_CHANGED; /* it cannot be listed, so the first message stands */
        else if (rc != SLAB_OK)
            slab_error_copy(err, &outcome);
    }
    slab_free(group);
    return rc;
}

static slab_status summarise_file(const slab_engine *engine, const slab_io *io, const char *url,
                                  slab_summary_kind kind, slab_version *out, slab_error *err)
{
    if (kind == SLAB_SUMMARY_SAMPLE) return slab_summary_sample_file(io, url, NULL, out, err);
    slab_summary_source file = {0};
    slab_status rc = slab_summary_describe_file(engine, io, url, &file, err);
    *out = file.version;
    slab_summary_source_release(&file);
    return rc;
}

static slab_status summarise_labels(const slab_engine *engine, const slab_io *io,
                                    const slab_part *part, uint64_t *out, slab_error *err)
{
    uint64_t times;
    return slab_summary_of_labels(engine, io, part, out, &times, err);
}

const slab_summarisers slab_summarisers_of_sources = {summarise_file, summarise_labels};
