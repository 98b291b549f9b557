/* The sharding codec.
 *
 * Shards become the layout's levels, so that inner chunks can be read alone. Codecs that act on
 * single elements before a shard are applied to its inner chunks instead. A shard becomes a step of
 * the chain only when another codec needs the whole of it. */
#include "format/zarr/pipeline.h"

/* The index is an array over the grid of inner chunks, with one more axis of length 2. */
static slab_status read_index(const slab_pipeline *outer, const uint8_t *axes,
                              slab_json_token config, slab_shard_index *index, slab_error *err)
{
    slab_json_token location = slab_json_token_get(config, "index_location");
    slab_json_token list = slab_json_token_get(config, "index_codecs");
    index->at_start = slab_json_token_is(location, "start");
    if (location.data && !index->at_start && !slab_json_token_is(location, "end"))
        return slab_fail(err, SLAB_ERR_FORMAT, "index_location must be \"start\" or \"end\"");
    if (slab_json_token_type(list) != '[' || !slab_json_token_count(list))
        return slab_fail(err, SLAB_ERR_FORMAT, "index_codecs must list at least one codec");
    int rank = outer->array->var.rank;
    uint8_t order[SLAB_MAX_RANK + 1];
    memcpy(order, axes, (size_t)rank);
    order[rank] = (uint8_t)rank;
    slab_pipeline p;
    slab_pipeline_start(&p, outer->array, NULL, SLAB_DTYPE(UINT, 8));
    for (slab_json_items items = slab_json_token_items(list); slab_json_items_next(&items);) {
        slab_zarr_named codec;
        SLAB_TRY(slab_zarr_named_of(items.value, "a codec", &codec, err));
        if (slab_zarr_is(&codec, "transpose")) {
            SLAB_TRY(slab_zarr_transpose(order, rank + 1, codec.config, err));
        } else if (slab_zarr_is(&codec, "bytes")) {
            SLAB_TRY(slab_zarr_endian(codec.config, &index->big_endian, err));
        } else {
            slab_codec step;
            slab_zarr_role role;
            SLAB_TRY(slab_zarr_codec(&codec, p.type, &step, &role, err));
            if (step.id < SLAB_CODEC_CRC32C || step.id > SLAB_CODEC_FLETCHER32)
                return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                                 "the codec \"%s\" on a shard index is not supported",
                                 codec.name.text);
            SLAB_TRY(slab_pipeline_add(&p, &step, err));
        }
    }
    if (order[rank] != rank)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                         "a shard index with offsets apart from lengths is not supported");
    memcpy(p.order, order, (size_t)rank);
    return slab_pipeline_finish(&p, &index->order, &index->chain, err);
}

static bool divides_cells(const slab_pipeline *p, int axis, int64_t length)
{
    const slab_edges *edges = p->depth == 0 ? p->array->layout->edges : NULL;
    for (int64_t i = 1; edges && edges[axis].at && i <= edges[axis].count; i++) {
        if (edges[axis].at[i] % length) return false;
    }
    return p->shape[axis] % length == 0;
}

static slab_status add_level(slab_pipeline *p, const int64_t *inner, slab_json_token config,
                             slab_error *err)
{
    int64_t *shape = slab_arena_alloc(p->array->arena, (size_t)p->array->var.rank, sizeof *shape);
    if (!shape) return slab_fail_memory(err);
    for (int i = 0; i < p->array->var.rank; i++) shape[p->order[i]] = inner[i];
    slab_shard *level = &p->levels[p->level_count++];
    level->inner = p->shape = shape;
    p->depth++;
    SLAB_TRY(read_index(p, p->order, config, &level->index, err));
    return slab_pipeline_read(p, slab_json_token_get(config, "codecs"), err);
}

/* The element that an absent inner chunk of a whole-shard step holds. */
static slab_status shard_fill(const slab_pipeline *p, bool big_endian, const void **out,
                              slab_error *err)
{
    const slab_layout *layout = p->array->layout;
    uint8_t *fill = slab_arena_alloc(p->array->arena, 1, p->type.size);
    if (!(*out = fill)) return slab_fail_memory(err);
    bool known = p->raw_fill;
    if (!slab_dtype_equal(p->type, layout->type))
        known = known && slab_zarr_number(p->array->fill, p->type, fill);
    else if (layout->fill)
        memcpy(fill, layout->fill, p->type.size);
    if (!known)
        return slab_fail(
            err, SLAB_ERR_UNSUPPORTED,
            "this fill_value in a shard after a change of type or scale is not supported");
    uint32_t word = big_endian ? slab_dtype_word(p->type) : 1;
    for (uint32_t at = 0; word > 1 && at < p->type.size; at += word)
        memcpy(fill + at, &(uint64_t){slab_load_be(fill + at, (int)word)}, word);
    return SLAB_OK;
}

static slab_status add_whole_shard(slab_pipeline *p, const int64_t *inner, slab_json_token config,
                                   slab_error *err)
{
    slab_zarr_array *array = p->array;
    if (slab_dtype_is_variable(p->type) || (p->depth == 0 && array->layout->edges))
        return slab_fail(
            err, SLAB_ERR_UNSUPPORTED,
            "a shard of strings, or of varying size, inside another codec is not supported");
    slab_shard_codec *shard = slab_arena_alloc(array->arena, 1, sizeof *shard);
    int64_t *shape = slab_arena_alloc(array->arena, (size_t)array->var.rank, sizeof *shape);
    if (!shard || !shape) return slab_fail_memory(err);
    for (int i = 0; i < array->var.rank; i++) shape[i] = p->shape[p->order[i]];
    *shard = (slab_shard_codec){
        .rank = array->var.rank, .shape = shape, .inner = inner, .item_size = p->type.size};
    slab_pipeline within;
    slab_pipeline_start(&within, array, inner, p->type);
    within.depth = p->depth + 1;
    within.raw_fill = p->raw_fill;
    SLAB_TRY(read_index(p, within.order, config, &shard->index, err));
    SLAB_TRY(slab_pipeline_read(&within, slab_json_token_get(config, "codecs"), err));
    SLAB_TRY(slab_pipeline_finish(&within, &shard->inner_order, &shard->chain, err));
    SLAB_TRY(shard_fill(p, within.big_endian, &shard->fill, err));
    slab_pipeline_store(p, within.big_endian);
    return slab_pipeline_add(p, &(slab_codec){.id = SLAB_CODEC_SHARD, .shard = shard}, err);
}

slab_status slab_pipeline_add_shard(slab_pipeline *p, slab_json_token config, bool is_last,
                                    slab_error *err)
{
    if (p->depth == SLAB_MAX_SHARD_DEPTH)
        return slab_fail(err, SLAB_ERR_FORMAT, "shards are nested deeper than the limit of %d",
                         SLAB_MAX_SHARD_DEPTH);
    int64_t *inner;
    slab_json_token list = slab_json_token_get(config, "chunk_shape");
    int rank = p->array->var.rank;
    SLAB_TRY(slab_zarr_lengths(p->array->arena, list, "chunk_shape", rank, 1, &inner, err));
    for (int i = 0; i < rank; i++) {
        if (!divides_cells(p, p->order[i], inner[i]))
            return slab_fail(err, SLAB_ERR_FORMAT,
                             "the inner chunk_shape %s does not divide its shard",
                             slab_json_token_show(list).text);
    }
    if (p->levels && is_last && p->keeps_fill && !slab_pipeline_has(p, SLAB_CODEC_DELTA))
        return add_level(p, inner, config, err);
    return add_whole_shard(p, inner, config, err);
}
