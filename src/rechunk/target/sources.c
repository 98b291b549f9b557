#include "rechunk/target/sources.h"

#include "base/mem.h"
#include "manifest/chunk_key.h"
#include "rechunk/target/touched.h"

#include <sys/stat.h>

typedef struct hash_ctx {
    const slab_writer *writer;
    slab_io io;
    slab_arena arena;
    /* Objects that have names of their own, each once. A `version` is one that they must have. */
    slab_source *files;
    size_t file_count;
    size_t file_capacity;
    slab_dict file_urls;
    /* The chunks of Zarr arrays, numbered in a row. */
    struct chunk_range {
        const slab_part *part;
        slab_touched touched;
        uint64_t first;
    } *ranges;
    size_t range_count;
    size_t range_capacity;
    uint64_t chunk_count;

    _Atomic uint64_t sum;
    atomic_bool uncertain;
} hash_ctx;

static slab_status add_version(hash_ctx *ctx, const char *url, const slab_version *expected,
                               slab_error *err)
{
    slab_object *object = NULL;
    slab_version found;
    slab_status rc = slab_object_open(&ctx->io, url, expected, &object, err);
    if (rc == SLAB_OK) rc = slab_object_stat(object, &found, err);
    slab_object_close(object);
    /* Absence counts by adding nothing. If the data is needed, reading it reports these. */
    if (rc != SLAB_OK) return rc == SLAB_ERR_NOT_FOUND || rc == SLAB_ERR_DENIED ? SLAB_OK : rc;
    slab_version version = slab_version_portable(&found);
    /* A file's change time shows a rewrite that kept its modification time. Its inode is left out,
     * as it may differ from one machine to the next. */
    struct stat about = {0};
    if (slab_url_is_local(url))
        stat(url, &about);
    else if (!version.tag[0] || slab_version_has_nonce(&found))
        ctx->uncertain = true;
    int64_t facts[] = {(int64_t)version.size, about.st_ctim.tv_sec, about.st_ctim.tv_nsec};
    slab_hash hash = slab_hash_more(slab_hash_of(url, strlen(url)), facts, sizeof facts);
    ctx->sum += slab_hash_more(hash, version.tag, strlen(version.tag)).low;
    return SLAB_OK;
}

static slab_status check_file(void *arg, size_t index, slab_error *err)
{
    hash_ctx *ctx = arg;
    return add_version(ctx, ctx->files[index].url, ctx->files[index].version, err);
}

static slab_status check_chunk(void *arg, size_t index, slab_error *err)
{
    hash_ctx *ctx = arg;
    size_t low = 0, high = ctx->range_count - 1;
    while (low < high) {
        size_t middle = (low + high + 1) / 2;
        if (ctx->ranges[middle].first <= index)
            low = middle;
        else
            high = middle - 1;
    }
    const struct chunk_range *range = &ctx->ranges[low];
    int64_t position[SLAB_MAX_RANK];
    slab_touched_at(&range->touched, index - range->first, position);
    slab_buf url = {0};
    slab_chunk_key_prefix(range->part, &url);
    slab_chunk_key_append(range->part->layout, position, &url);
    slab_status rc = url.failed ? slab_fail_memory(err) : add_version(ctx, url.data, NULL, err);
    slab_buf_release(&url);
    return rc;
}

static slab_status add_file(hash_ctx *ctx, const slab_source *file, slab_error *err)
{
    size_t size = strlen(file->url);
    if (slab_dict_get(&ctx->file_urls, file->url, size, &(uint64_t){0})) return SLAB_OK;
    SLAB_TRY(
        slab_grow(&ctx->files, &ctx->file_capacity, ctx->file_count + 1, sizeof *ctx->files, err));
    ctx->files[ctx->file_count++] = *file;
    return slab_dict_put(&ctx->file_urls, file->url, size, 0, err);
}

static slab_status add_targets(hash_ctx *ctx, const slab_part *part, const slab_touched *touched,
                               slab_error *err)
{
    const slab_map *map = &part->map;
    const slab_entry *entries = map->entries;
    slab_entry *loaded = NULL;
    size_t count = map->entry_count;
    if (map->kind != SLAB_MAP_TABLE) {
        SLAB_TRY(ctx->writer->engine.loaders->table(&ctx->io, part, &loaded, &count, err));
        entries = loaded;
    }
    slab_status rc = SLAB_OK;
    for (size_t i = 0; rc == SLAB_OK && i < count; i++) {
        if (entries[i].target < map->target_count &&
            slab_touched_has(touched, part, entries[i].cell))
            rc = add_file(ctx, &map->targets[entries[i].target], err);
    }
    slab_free(loaded);
    return rc;
}

static slab_status add_part(hash_ctx *ctx, const slab_touched_selection *selection,
                            const slab_part *part, slab_error *err)
{
    const slab_map *map = &part->map;
    if (part->layout->unreadable || !slab_touched_part(selection, part)) return SLAB_OK;
    if (map->kind != SLAB_MAP_KEYS && !map->target_count) {
        bool holds_data = part->layout->keys == SLAB_KEYS_NONE && part->source->version;
        return holds_data ? add_file(ctx, part->source, err) : SLAB_OK;
    }
    slab_touched touched;
    SLAB_TRY(slab_touched_chunks(selection, part, &ctx->arena, &touched, err));
    if (map->kind != SLAB_MAP_KEYS) return add_targets(ctx, part, &touched, err);
    if (map->index_source) SLAB_TRY(add_file(ctx, map->index_source, err));
    if (!touched.count) return SLAB_OK;
    SLAB_TRY(slab_grow(&ctx->ranges, &ctx->range_capacity, ctx->range_count + 1,
                       sizeof *ctx->ranges, err));
    ctx->ranges[ctx->range_count++] = (struct chunk_range){part, touched, ctx->chunk_count};
    ctx->chunk_count += touched.count;
    return SLAB_OK;
}

static slab_status check_all(hash_ctx *ctx, slab_error *err)
{
    const slab_writer *writer = ctx->writer;
    for (size_t i = 0; i < writer->outputs.count; i++) {
        const slab_output *output = &writer->outputs.items[i];
        slab_touched_selection selection;
        SLAB_TRY(
            slab_touched_selection_of(output->var, output->index, &ctx->arena, &selection, err));
        for (size_t k = 0; k < output->var->part_count; k++)
            SLAB_TRY(add_part(ctx, &selection, &output->var->parts[k], err));
    }
    SLAB_TRY(slab_parallel(writer->engine.pool, ctx->file_count, check_file, ctx, err));
    return slab_parallel(writer->engine.pool, ctx->chunk_count, check_chunk, ctx, err);
}

slab_status slab_sources_hash(const slab_writer *writer, slab_hash *out, bool *certain,
                              slab_error *err)
{
    hash_ctx ctx = {.writer = writer, .io = writer->io};
    ctx.io.queries = &writer->outputs.manifest->queries;
    slab_status rc = check_all(&ctx, err);
    uint64_t sum = ctx.sum;
    *out = slab_hash_of(&sum, sizeof sum);
    if (ctx.uncertain) *certain = false;
    slab_free(ctx.files);
    slab_free(ctx.ranges);
    slab_dict_release(&ctx.file_urls);
    slab_arena_release(&ctx.arena);
    return rc;
}
