/* Datasets, and what they tell about their arrays. */
#include "api/handles.h"

#include "base/checked.h"
#include "base/mem.h"
#include "codec/decode.h"
#include "manifest/part_grid.h"

#define DIM_NAMES(tens)                                                                            \
    "dim_" #tens "0", "dim_" #tens "1", "dim_" #tens "2", "dim_" #tens "3", "dim_" #tens "4",      \
        "dim_" #tens "5", "dim_" #tens "6", "dim_" #tens "7", "dim_" #tens "8", "dim_" #tens "9"

static const char *const unnamed_dims[] = {DIM_NAMES(), DIM_NAMES(1), DIM_NAMES(2), DIM_NAMES(3)};

/* The shape of the first part's chunks, with 1 for the axes that a join added. */
static const int64_t *first_chunk(const slab_var *var, slab_arena *arena)
{
    int64_t *chunk = slab_arena_alloc(arena, (size_t)var->rank, sizeof *chunk);
    for (int axis = 0; chunk && axis < var->rank; axis++)
        chunk[axis] = slab_part_chunk_length(var, var->parts, axis);
    return chunk;
}

static bool reads_in_part(const slab_layout *layout)
{
    if (layout->unreadable || layout->strings) return false;
    slab_chunk_pipeline pipeline = {.chain = layout->chain, .size = layout->type.size};
    slab_decode_requirements needs = slab_chunk_requirements(&pipeline);
    return !needs.verified &&
           (needs.access == SLAB_ACCESS_RAW || needs.access == SLAB_ACCESS_BLOCKS);
}

static slab_status describe_storage(const slab_var *var, slab_arena *arena, slab_array_info *info,
                                    slab_error *err)
{
    const slab_layout *layout = var->parts->layout;
    info->convention = var->storage.convention;
    info->contiguous = var->storage.contiguous;
    info->declared = var->storage.declared;
    info->fields = var->storage.fields;
    info->partial_reads = true;
    for (size_t i = 0; i < var->part_count && info->partial_reads; i++)
        if (i == 0 || var->parts[i].layout != var->parts[i - 1].layout)
            info->partial_reads = reads_in_part(var->parts[i].layout);
    if (layout->unreadable) return SLAB_OK;
    info->regular = !var->grid && !var->window && !var->parts->axes && !layout->edges &&
                    layout->rank == var->rank;
    for (int axis = 0; info->regular && axis < var->rank; axis++)
        info->regular = var->parts->extent[axis] >= var->shape[axis];
    for (const slab_codec *step = layout->chain.steps;
         step && step < layout->chain.steps + layout->chain.count; step++) {
        const slab_codec_ops *codec = slab_codec_ops_of(step);
        if (!codec || !(codec->zarr_name || codec->hdf5_filter)) continue;
        if (codec->role == SLAB_CODEC_ROLE_COMPRESSOR) info->compressor = codec->name;
        if (codec->role == SLAB_CODEC_ROLE_CHECKSUM) info->checksum = codec->name;
        info->shuffled |= codec->role == SLAB_CODEC_ROLE_SHUFFLE;
    }
    if (!layout->shard_count) return SLAB_OK;
    int64_t *shards = slab_arena_alloc(arena, (size_t)var->rank, sizeof *shards);
    for (int axis = 0; shards && axis < var->rank; axis++) {
        int stored = slab_part_stored_axis(var, var->parts, axis);
        shards[axis] = stored < 0 ? 1 : layout->cell[stored];
    }
    info->shards = shards;
    return shards ? SLAB_OK : slab_fail_memory(err);
}

slab_status slab_array_init(slab_array *array, slab_dataset *dataset, const slab_var *var,
                            slab_arena *arena, slab_error *err)
{
    *array = (slab_array){.dataset = dataset, .var = var};
    const slab_layout *layout = var->parts[0].layout;
    slab_array_info *info = &array->info;
    *info = (slab_array_info){.name = var->name,
                              .rank = var->rank,
                              .shape = var->shape,
                              .dims = var->dims ? var->dims : unnamed_dims,
                              .named_dims = var->dims != NULL,
                              .chunks = first_chunk(var, arena),
                              .dtype = var->type,
                              .decoded_dtype = var->decode ? var->decode->type : var->type,
                              .attrs = var->attrs,
                              .part_count = var->part_count};
    for (const slab_part *part = var->parts; part < var->parts + var->part_count; part++) {
        if (!info->unreadable) info->unreadable = part->layout->unreadable;
        info->compressed |= !part->layout->unreadable && part->layout->chain.count > 0;
    }
    SLAB_TRY(describe_storage(var, arena, info, err));
    slab_buf text = {0};
    if (layout->unreadable)
        slab_buf_text(&text, "unsupported");
    else
        slab_chain_describe(layout->chain, &text);
    if (!layout->unreadable && layout->shard_count) slab_buf_text(&text, ", in shards");
    info->codecs = text.failed ? NULL : slab_arena_strdup(arena, text.data);
    slab_buf_release(&text);
    return info->codecs && info->chunks ? SLAB_OK : slab_fail_memory(err);
}

slab_status slab_dataset_wrap(slab_context *context, slab_manifest *manifest, slab_dataset **out,
                              slab_error *err)
{
    slab_dataset *dataset = slab_calloc(1, sizeof *dataset);
    *out = NULL;
    if (!dataset) {
        slab_manifest_release(manifest);
        return slab_fail_memory(err);
    }
    atomic_init(&dataset->references, 1);
    dataset->context = slab_context_retain(context);
    dataset->manifest = manifest;
    dataset->info =
        (slab_dataset_info){manifest->format,     manifest->source,      manifest->source_count,
                            manifest->concat_dim, manifest->group_count, manifest->var_count};
    dataset->arrays = slab_arena_alloc(&dataset->arena, manifest->var_count, sizeof(slab_array));
    slab_status rc = dataset->arrays ? slab_held_stores_take(&dataset->stores, manifest, err)
                                     : slab_fail_memory(err);
    for (size_t i = 0; i < manifest->var_count && rc == SLAB_OK; i++)
        rc =
            slab_array_init(&dataset->arrays[i], dataset, &manifest->vars[i], &dataset->arena, err);
    if (rc == SLAB_OK)
        *out = dataset;
    else
        slab_dataset_close(dataset);
    return rc;
}

slab_dataset *slab_dataset_retain(slab_dataset *dataset)
{
    atomic_fetch_add(&dataset->references, 1);
    return dataset;
}

void slab_dataset_close(slab_dataset *dataset)
{
    if (!dataset || atomic_fetch_sub(&dataset->references, 1) != 1) return;
    slab_buf *serialized = dataset->serialized;
    if (serialized) slab_buf_release(serialized);
    slab_free(serialized);
    slab_free(dataset->digest);
    slab_manifest_release(dataset->manifest);
    slab_held_stores_release(&dataset->stores);
    slab_context_close(dataset->context);
    slab_arena_release(&dataset->arena);
    slab_free(dataset);
}

const slab_dataset_info *slab_dataset_describe(const slab_dataset *dataset)
{
    return &dataset->info;
}

const slab_group *slab_dataset_group(const slab_dataset *dataset, size_t index)
{
    return index < dataset->info.group_count ? &dataset->manifest->groups[index] : NULL;
}

const slab_array *slab_dataset_array(const slab_dataset *dataset, size_t index)
{
    return index < dataset->info.array_count ? &dataset->arrays[index] : NULL;
}

slab_status slab_dataset_find(const slab_dataset *dataset, const char *name, const slab_array **out,
                              slab_error *err)
{
    const slab_manifest *manifest = dataset->manifest;
    const slab_var *var = slab_manifest_find(manifest, name);
    if (!var && name[0] == '/') var = slab_manifest_find(manifest, name + 1);
    *out = var ? &dataset->arrays[var - manifest->vars] : NULL;
    if (var) return SLAB_OK;
    slab_buf names = {0};
    for (size_t i = 0; i < manifest->var_count; i++) {
        bool enough = names.size > 300;
        slab_buf_printf(&names, enough ? "%s..." : "%s'%s'", i ? ", " : "", manifest->vars[i].name);
        if (enough) break;
    }
    slab_error_set(err, SLAB_ERR_NOT_FOUND, "%s has no array '%s'; it has %s", manifest->source,
                   name, names.data ? names.data : "none");
    slab_buf_release(&names);
    return SLAB_ERR_NOT_FOUND;
}

const slab_array_info *slab_array_describe(const slab_array *array)
{
    return &array->info;
}

static void add_lengths(const slab_var *var, int axis, bool of_chunks, slab_buf *out)
{
    const slab_part *part = NULL;
    for (int64_t at = 0; at < var->shape[axis] && !out->failed;) {
        if (of_chunks && (!part || at >= part->start[axis] + part->size[axis]))
            part = slab_var_part_along(var, axis, at);
        slab_span span =
            part ? slab_part_chunk_span(var, part, axis, at, 0) : slab_var_span_at(var, axis, at);
        slab_buf_le(out, (uint64_t)(span.start + span.length - at), 8);
        at = span.start + span.length;
    }
}

static slab_status lengths_along(const slab_array *array, int axis, bool of_chunks,
                                 int64_t **lengths, size_t *count, slab_error *err)
{
    const slab_var *var = array->var;
    if (axis < 0 || axis >= var->rank || var->window)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "array '%s' has no chunks along axis %d",
                         var->name, axis);
    slab_buf out = {0};
    add_lengths(var, axis, of_chunks, &out);
    if (!slab_buf_extend(&out, 0)) {
        slab_buf_release(&out);
        return slab_fail_memory(err);
    }
    *lengths = (int64_t *)out.data;
    *count = out.size / sizeof **lengths;
    return SLAB_OK;
}

slab_status slab_array_chunk_lengths(const slab_array *array, int axis, int64_t **lengths,
                                     size_t *count, slab_error *err)
{
    return lengths_along(array, axis, true, lengths, count, err);
}

slab_status slab_array_part_lengths(const slab_array *array, int axis, int64_t **lengths,
                                    size_t *count, slab_error *err)
{
    return lengths_along(array, axis, false, lengths, count, err);
}
