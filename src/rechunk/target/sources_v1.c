#include "rechunk/target/sources_v1.h"

#include "base/mem.h"
#include "manifest/chunk_key.h"

/* The most objects whose versions are looked up. Beyond that they are sampled evenly. */
#define LOCAL_PROBES 1000000
#define REMOTE_PROBES 1000

/* The objects that the parts read and that have no version in the manifest, numbered in a row. */
typedef struct probe_ctx {
    const slab_writer *writer;
    struct range {
        const slab_part *part;
        double first;
    } *ranges;
    size_t count;
    size_t capacity;
    double total;
    size_t probes;
    _Atomic uint64_t sum;
} probe_ctx;

static char *chunk_url(const slab_part *part, uint64_t cell)
{
    const slab_layout *layout = part->layout;
    int64_t at[SLAB_MAX_RANK];
    for (int axis = layout->rank; axis-- > 0;) {
        uint64_t cells = (uint64_t)slab_layout_cells(layout, axis, part->extent[axis]);
        at[axis] = (int64_t)(cell % cells);
        cell /= cells;
    }
    slab_buf url = {0};
    slab_chunk_key_prefix(part, &url);
    slab_chunk_key_append(layout, at, &url);
    if (url.failed) slab_buf_release(&url);
    return url.data;
}

static slab_status probe(void *arg, size_t index, slab_error *err)
{
    probe_ctx *ctx = arg;
    /* The first and the last are always among them. */
    double number = (double)index;
    if ((double)ctx->probes < ctx->total)
        number = (double)(uint64_t)(number * (ctx->total - 1) / (double)(ctx->probes - 1));
    size_t low = 0, high = ctx->count - 1;
    while (low < high) {
        size_t middle = (low + high + 1) / 2;
        if (ctx->ranges[middle].first <= number)
            low = middle;
        else
            high = middle - 1;
    }
    const slab_part *part = ctx->ranges[low].part;
    uint64_t within = (uint64_t)(number - ctx->ranges[low].first);
    char *url = part->map.kind == SLAB_MAP_KEYS ? chunk_url(part, within)
                                                : slab_strdup(part->map.targets[within].url);
    slab_io io = {ctx->writer->io.stores, &ctx->writer->outputs.manifest->queries};
    slab_object *object = NULL;
    slab_version version;
    slab_status rc = url ? slab_object_open(&io, url, NULL, &object, err) : slab_fail_memory(err);
    if (rc == SLAB_OK) rc = slab_object_stat(object, &version, err);
    if (rc == SLAB_OK) {
        version = slab_version_portable(&version);
        uint64_t facts[] = {index, version.size};
        ctx->sum +=
            slab_hash_more(slab_hash_of(facts, sizeof facts), version.tag, strlen(version.tag)).low;
    }
    slab_object_close(object);
    slab_free(url);
    /* If the data is needed, reading it reports these. */
    return rc == SLAB_ERR_NOT_FOUND || rc == SLAB_ERR_DENIED ? SLAB_OK : rc;
}

static slab_status add_range(probe_ctx *ctx, const slab_part *part, slab_dict *seen, bool *remote,
                             slab_error *err)
{
    const slab_map *map = &part->map;
    double count = (double)map->target_count;
    uint64_t unused;
    if (map->kind == SLAB_MAP_KEYS) {
        count = 1;
        for (int axis = 0; axis < part->layout->rank; axis++)
            count *= (double)slab_layout_cells(part->layout, axis, part->extent[axis]);
    } else if (count > 0) {
        /* Arrays may share their targets; by name, so that how they are held does not matter. */
        const char *ends[] = {map->targets[0].url, map->targets[map->target_count - 1].url};
        slab_hash key =
            slab_hash_more(slab_hash_of(ends[0], strlen(ends[0])), ends[1], strlen(ends[1]));
        key.low += map->target_count;
        if (slab_dict_get(seen, &key, sizeof key, &unused)) return SLAB_OK;
        SLAB_TRY(slab_dict_put(seen, &key, sizeof key, 0, err));
    }
    if (count == 0) return SLAB_OK;
    *remote |=
        !slab_url_is_local(map->kind == SLAB_MAP_KEYS ? part->source->url : map->targets[0].url);
    SLAB_TRY(slab_grow(&ctx->ranges, &ctx->capacity, ctx->count + 1, sizeof *ctx->ranges, err));
    ctx->ranges[ctx->count++] = (struct range){part, ctx->total};
    ctx->total += count;
    return SLAB_OK;
}

slab_status slab_sources_hash_v1(const slab_writer *writer, slab_hash *out, bool *certain,
                                 slab_error *err)
{
    probe_ctx ctx = {.writer = writer};
    slab_dict seen = {0};
    bool remote = false;
    slab_status rc = SLAB_OK;
    for (size_t i = 0; i < writer->outputs.count; i++) {
        const slab_var *var = writer->outputs.items[i].var;
        for (size_t k = 0; rc == SLAB_OK && k < var->part_count; k++)
            rc = add_range(&ctx, &var->parts[k], &seen, &remote, err);
    }
    ctx.probes = (size_t)SLAB_MIN(ctx.total, remote ? REMOTE_PROBES : LOCAL_PROBES);
    if (rc == SLAB_OK) rc = slab_parallel(writer->engine.pool, ctx.probes, probe, &ctx, err);
    if ((double)ctx.probes < ctx.total) *certain = false;
    *out = (slab_hash){ctx.sum, ctx.probes};
    slab_dict_release(&seen);
    slab_free(ctx.ranges);
    return rc;
}
