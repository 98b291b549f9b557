/* From a list of codecs to a layout.
 *
 * Transposes become the layout's axis order, and shards its levels, so that inner chunks can be
 * read alone. Codecs that act on single elements before a shard are applied to its inner chunks
 * instead. A shard becomes a step of the chain only when another codec needs the whole of it. */
#include "base/checked.h"
#include "format/zarr/array.h"

#include <math.h>

/* The state of encoding one box of elements: the array's cell, or a chunk of a whole-shard step. */
typedef struct pipeline {
    slab_zarr_array *array;
    slab_shard *levels; /* NULL within a whole-shard step */
    int level_count;
    int depth; /* of shards of either kind */
    const int64_t *shape;
    uint8_t order[SLAB_MAX_RANK]; /* the axes of `shape` as the transposes so far have them */
    slab_dtype type;              /* of the elements at this point */
    bool big_endian;              /* of the elements that the chain decodes to */
    bool keeps_fill;              /* an absent inner chunk decodes to the array's fill value */
    bool raw_fill;                /* such a chunk holds the fill value itself, not its encoding */
    slab_codec steps[SLAB_MAX_CODECS];
    int count;
} pipeline;

static slab_status read_codecs(pipeline *p, slab_token list, slab_error *err);

static void start(pipeline *p, slab_zarr_array *array, const int64_t *shape, slab_dtype type)
{
    *p = (pipeline){
        .array = array, .shape = shape, .type = type, .keeps_fill = true, .raw_fill = true};
    for (int axis = 0; axis < SLAB_MAX_RANK; axis++) p->order[axis] = (uint8_t)axis;
}

static slab_status unsupported(const char *what, slab_error *err)
{
    return slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s is not supported", what);
}

static slab_status add_step(pipeline *p, const slab_codec *step, slab_error *err)
{
    if (p->count == SLAB_MAX_CODECS)
        return slab_fail(err, SLAB_ERR_FORMAT, "there are more codecs than the limit of %d",
                         SLAB_MAX_CODECS);
    p->steps[p->count++] = *step;
    return SLAB_OK;
}

static bool has_step(const pipeline *p, slab_codec_id id)
{
    for (int i = 0; i < p->count; i++) {
        if (p->steps[i].id == id) return true;
    }
    return false;
}

/* Copies the order and the steps to the arena. */
static slab_status finish(const pipeline *p, const uint8_t **order, slab_chain *chain,
                          slab_error *err)
{
    slab_arena *arena = p->array->arena;
    *order = NULL;
    for (int axis = 0; !*order && axis < p->array->var.rank; axis++) {
        if (p->order[axis] != axis && !(*order = slab_arena_dup(arena, p->order, sizeof p->order)))
            return slab_fail_memory(err);
    }
    slab_codec *steps = slab_arena_alloc(arena, (size_t)p->count, sizeof *steps);
    if (!steps) return slab_fail_memory(err);
    memcpy(steps, p->steps, (size_t)p->count * sizeof *steps);
    *chain = (slab_chain){steps, p->count};
    return SLAB_OK;
}

static slab_status transpose(uint8_t *order, int rank, slab_token config, slab_error *err)
{
    slab_token list = slab_token_get(config, "order");
    uint8_t before[SLAB_MAX_RANK + 1];
    memcpy(before, order, (size_t)rank);
    if (slab_token_is(list, "C")) return SLAB_OK; /* this and "F" are from drafts of version 3 */
    if (slab_token_is(list, "F")) {
        for (int i = 0; i < rank; i++) order[i] = before[rank - 1 - i];
        return SLAB_OK;
    }
    bool valid = slab_token_type(list) == '[' && slab_token_count(list) == (size_t)rank;
    uint64_t seen = 0, axis;
    for (slab_items items = slab_token_items(list); valid && slab_items_next(&items);) {
        valid = slab_token_uint(items.value, &axis) && axis < (uint64_t)rank && !(seen >> axis & 1);
        if (!valid) break;
        seen |= (uint64_t)1 << axis;
        order[items.count - 1] = before[axis];
    }
    if (valid) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_FORMAT,
                     "the order of a transpose must name each axis once, not %s",
                     slab_token_show(list).text);
}

static slab_status read_endian(slab_token config, bool *big_endian, slab_error *err)
{
    slab_token endian = slab_token_get(config, "endian");
    *big_endian = slab_token_is(endian, "big");
    if (*big_endian || !slab_token_type(endian) || slab_token_is(endian, "little")) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_FORMAT, "endian must be \"little\" or \"big\", not %s",
                     slab_token_show(endian).text);
}

/* Notes the byte order in which the elements at this point are stored. */
static void store_elements(pipeline *p, bool big_endian)
{
    big_endian = big_endian && slab_dtype_word(p->type) > 1;
    if (p->count)
        p->steps[p->count - 1].encoded.big_endian = big_endian;
    else
        p->big_endian = big_endian;
}

static bool is_named(const slab_zarr_named *codec, const char *name)
{
    return strcmp(codec->name.text, name) == 0;
}

/* The index is an array over the grid of inner chunks, with one more axis of length 2. */
static slab_status read_index(const pipeline *outer, const uint8_t *axes, slab_token config,
                              slab_shard_index *index, slab_error *err)
{
    slab_token location = slab_token_get(config, "index_location");
    slab_token list = slab_token_get(config, "index_codecs");
    index->at_start = slab_token_is(location, "start");
    if (location.data && !index->at_start && !slab_token_is(location, "end"))
        return slab_fail(err, SLAB_ERR_FORMAT, "index_location must be \"start\" or \"end\"");
    if (slab_token_type(list) != '[' || !slab_token_count(list))
        return slab_fail(err, SLAB_ERR_FORMAT, "index_codecs must list at least one codec");
    int rank = outer->array->var.rank;
    uint8_t order[SLAB_MAX_RANK + 1];
    memcpy(order, axes, (size_t)rank);
    order[rank] = (uint8_t)rank;
    pipeline p;
    start(&p, outer->array, NULL, SLAB_DTYPE(UINT, 8));
    for (slab_items items = slab_token_items(list); slab_items_next(&items);) {
        slab_zarr_named codec;
        SLAB_TRY(slab_zarr_named_of(items.value, "a codec", &codec, err));
        if (is_named(&codec, "transpose")) {
            SLAB_TRY(transpose(order, rank + 1, codec.config, err));
        } else if (is_named(&codec, "bytes")) {
            SLAB_TRY(read_endian(codec.config, &index->big_endian, err));
        } else {
            slab_codec step;
            slab_zarr_role role;
            SLAB_TRY(slab_zarr_codec(&codec, p.type, &step, &role, err));
            if (step.id < SLAB_CODEC_CRC32C || step.id > SLAB_CODEC_FLETCHER32)
                return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                                 "the codec \"%s\" on a shard index is not supported",
                                 codec.name.text);
            SLAB_TRY(add_step(&p, &step, err));
        }
    }
    if (order[rank] != rank)
        return unsupported("a shard index with offsets apart from lengths", err);
    memcpy(p.order, order, (size_t)rank);
    return finish(&p, &index->order, &index->chain, err);
}

static bool divides_cells(const pipeline *p, int axis, int64_t length)
{
    const slab_edges *edges = p->depth == 0 ? p->array->layout->edges : NULL;
    for (int64_t i = 1; edges && edges[axis].at && i <= edges[axis].count; i++) {
        if (edges[axis].at[i] % length) return false;
    }
    return p->shape[axis] % length == 0;
}

static slab_status add_level(pipeline *p, const int64_t *inner, slab_token config, slab_error *err)
{
    int64_t *shape = slab_arena_alloc(p->array->arena, (size_t)p->array->var.rank, sizeof *shape);
    if (!shape) return slab_fail_memory(err);
    for (int i = 0; i < p->array->var.rank; i++) shape[p->order[i]] = inner[i];
    slab_shard *level = &p->levels[p->level_count++];
    level->inner = p->shape = shape;
    p->depth++;
    SLAB_TRY(read_index(p, p->order, config, &level->index, err));
    return read_codecs(p, slab_token_get(config, "codecs"), err);
}

/* The element that an absent inner chunk of a whole-shard step holds. */
static slab_status shard_fill(const pipeline *p, bool big_endian, const void **out, slab_error *err)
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
        return unsupported("this fill_value in a shard after a change of type or scale", err);
    uint32_t word = big_endian ? slab_dtype_word(p->type) : 1;
    for (uint32_t at = 0; word > 1 && at < p->type.size; at += word)
        memcpy(fill + at, &(uint64_t){slab_load_be(fill + at, (int)word)}, word);
    return SLAB_OK;
}

static slab_status add_whole_shard(pipeline *p, const int64_t *inner, slab_token config,
                                   slab_error *err)
{
    slab_zarr_array *array = p->array;
    if (slab_dtype_is_variable(p->type) || (p->depth == 0 && array->layout->edges))
        return unsupported("a shard of strings, or of varying size, inside another codec", err);
    slab_shard_codec *shard = slab_arena_alloc(array->arena, 1, sizeof *shard);
    int64_t *shape = slab_arena_alloc(array->arena, (size_t)array->var.rank, sizeof *shape);
    if (!shard || !shape) return slab_fail_memory(err);
    for (int i = 0; i < array->var.rank; i++) shape[i] = p->shape[p->order[i]];
    *shard = (slab_shard_codec){
        .rank = array->var.rank, .shape = shape, .inner = inner, .item_size = p->type.size};
    pipeline within;
    start(&within, array, inner, p->type);
    within.depth = p->depth + 1;
    within.raw_fill = p->raw_fill;
    SLAB_TRY(read_index(p, within.order, config, &shard->index, err));
    SLAB_TRY(read_codecs(&within, slab_token_get(config, "codecs"), err));
    SLAB_TRY(finish(&within, &shard->inner_order, &shard->chain, err));
    SLAB_TRY(shard_fill(p, within.big_endian, &shard->fill, err));
    store_elements(p, within.big_endian);
    return add_step(p, &(slab_codec){.id = SLAB_CODEC_SHARD, .shard = shard}, err);
}

static slab_status add_shard(pipeline *p, slab_token config, bool is_last, slab_error *err)
{
    if (p->depth == SLAB_MAX_SHARD_DEPTH)
        return slab_fail(err, SLAB_ERR_FORMAT, "shards are nested deeper than the limit of %d",
                         SLAB_MAX_SHARD_DEPTH);
    int64_t *inner;
    slab_token list = slab_token_get(config, "chunk_shape");
    int rank = p->array->var.rank;
    SLAB_TRY(slab_zarr_lengths(p->array->arena, list, "chunk_shape", rank, 1, &inner, err));
    for (int i = 0; i < rank; i++) {
        if (!divides_cells(p, p->order[i], inner[i]))
            return slab_fail(err, SLAB_ERR_FORMAT,
                             "the inner chunk_shape %s does not divide its shard",
                             slab_token_show(list).text);
    }
    if (p->levels && is_last && p->keeps_fill && !has_step(p, SLAB_CODEC_DELTA))
        return add_level(p, inner, config, err);
    return add_whole_shard(p, inner, config, err);
}

static slab_status add_element_step(pipeline *p, const slab_zarr_named *codec,
                                    const slab_codec *step, slab_error *err)
{
    if (step->decoded.big_endian || step->encoded.big_endian ||
        step->decoded.type.size != p->type.size)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                         "the codec \"%s\" with a type that is not the array's is not supported",
                         codec->name.text);
    if (step->id == SLAB_CODEC_SCALE_OFFSET) {
        /* zarr-python hands the fill value past numcodecs' filters as it is, so an absent inner
         * chunk is that value unscaled. The codecs of the specification encode it. */
        uint8_t bytes[8];
        double fill = 1;
        if (slab_zarr_number(p->array->fill, SLAB_DTYPE(FLOAT, 8), bytes)) memcpy(&fill, bytes, 8);
        bool unchanged = isnan(fill) || (fill == 0 && step->offset == 0);
        if (is_named(codec, "scale_offset"))
            p->raw_fill = p->raw_fill && unchanged;
        else
            p->keeps_fill = p->keeps_fill && unchanged;
    }
    p->type = step->encoded.type;
    return add_step(p, step, err);
}

/* Takes a codec that turns elements into bytes, if it is one. */
static slab_status add_serializer(pipeline *p, const slab_zarr_named *codec, bool is_last,
                                  bool *taken, slab_error *err)
{
    bool counted = is_named(codec, "vlen-utf8") || is_named(codec, "vlen-bytes");
    *taken = true;
    if (is_named(codec, "sharding_indexed")) return add_shard(p, codec->config, is_last, err);
    *taken = counted || is_named(codec, "bytes") || is_named(codec, "endian");
    if (!*taken) return SLAB_OK;
    if (counted != slab_dtype_is_variable(p->type))
        return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                         "the codec \"%s\" on this data type is not supported", codec->name.text);
    bool big_endian = false;
    if (counted)
        p->array->layout->strings = SLAB_STRINGS_COUNTED;
    else
        SLAB_TRY(read_endian(codec->config, &big_endian, err));
    store_elements(p, big_endian);
    return SLAB_OK;
}

static slab_status read_codecs(pipeline *p, slab_token list, slab_error *err)
{
    size_t count = slab_token_type(list) == '[' ? slab_token_count(list) : 0;
    bool serialized = false;
    for (slab_items items = slab_token_items(list); count && slab_items_next(&items);) {
        slab_zarr_named codec;
        SLAB_TRY(slab_zarr_named_of(items.value, "a codec", &codec, err));
        if (!serialized && is_named(&codec, "transpose")) {
            if (has_step(p, SLAB_CODEC_DELTA)) return unsupported("a transpose after delta", err);
            SLAB_TRY(transpose(p->order, p->array->var.rank, codec.config, err));
            continue;
        }
        if (!serialized) {
            SLAB_TRY(add_serializer(p, &codec, items.count == count, &serialized, err));
            if (serialized) continue;
        }
        slab_codec step;
        slab_zarr_role role;
        SLAB_TRY(slab_zarr_codec(&codec, p->type, &step, &role, err));
        if (role == SLAB_ZARR_NOTHING) continue;
        if (serialized != (role == SLAB_ZARR_BYTES))
            return slab_fail(err, SLAB_ERR_FORMAT,
                             "the codec \"%s\" must come %s the one that turns elements into bytes",
                             codec.name.text, serialized ? "before" : "after");
        SLAB_TRY(serialized ? add_step(p, &step, err) : add_element_step(p, &codec, &step, err));
    }
    if (serialized) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_FORMAT,
                     "codecs must list one that turns elements into bytes, such as \"bytes\"");
}

static slab_status add_v2_codec(pipeline *p, slab_token config, slab_error *err)
{
    slab_layout *layout = p->array->layout;
    slab_zarr_named codec = {slab_token_word(slab_token_get(config, "id")), config};
    if (!codec.name.text[0])
        return slab_fail(err, SLAB_ERR_FORMAT, "a codec must be an object with an id, not %s",
                         slab_token_show(config).text);
    if (slab_dtype_is_variable(p->type) && !layout->strings) {
        if (is_named(&codec, "json2"))
            layout->strings = SLAB_STRINGS_JSON;
        else if (is_named(&codec, "vlen-utf8") || is_named(&codec, "vlen-bytes"))
            layout->strings = SLAB_STRINGS_COUNTED;
        else
            return slab_fail(err, SLAB_ERR_UNSUPPORTED, "the object codec \"%s\" is not supported",
                             codec.name.text);
        return SLAB_OK;
    }
    slab_codec step;
    slab_zarr_role role;
    SLAB_TRY(slab_zarr_codec(&codec, p->type, &step, &role, err));
    if (role == SLAB_ZARR_ELEMENTS) p->type = step.encoded.type;
    return role == SLAB_ZARR_NOTHING ? SLAB_OK : add_step(p, &step, err);
}

static slab_status read_v2_codecs(pipeline *p, slab_token doc, slab_error *err)
{
    const slab_layout *layout = p->array->layout;
    slab_token filters = slab_zarr_member(p->array, "filters"),
               order = slab_zarr_member(p->array, "order");
    slab_token compressor = slab_zarr_member(p->array, "compressor");
    if (slab_token_type(filters) && slab_token_type(filters) != '[')
        return slab_fail(err, SLAB_ERR_FORMAT, "filters must be a list or null");
    if (!slab_token_is(order, "C") && !slab_token_is(order, "F"))
        return slab_fail(err, SLAB_ERR_FORMAT, "order must be \"C\" or \"F\", not %s",
                         slab_token_show(order).text);
    p->big_endian = layout->big_endian;
    for (slab_items items = slab_token_items(filters); slab_items_next(&items);)
        SLAB_TRY(add_v2_codec(p, items.value, err));
    if (slab_token_type(compressor)) SLAB_TRY(add_v2_codec(p, compressor, err));
    if (slab_dtype_is_variable(layout->type) && !layout->strings)
        return unsupported("the data type \"|O\" without a codec", err);
    /* Nested lists are in C order whatever the array says. */
    return layout->strings == SLAB_STRINGS_JSON ? SLAB_OK
                                                : transpose(p->order, layout->rank, doc, err);
}

slab_status slab_zarr_pipeline(slab_zarr_array *array, slab_error *err)
{
    slab_layout *layout = array->layout;
    slab_shard levels[SLAB_MAX_SHARD_DEPTH] = {0};
    pipeline p;
    start(&p, array, layout->cell, layout->type);
    p.levels = levels;
    SLAB_TRY(array->version == 2 ? read_v2_codecs(&p, array->doc, err)
                                 : read_codecs(&p, slab_zarr_member(array, "codecs"), err));
    layout->big_endian = p.big_endian;
    if (p.level_count) {
        slab_shard *shards = slab_arena_alloc(array->arena, (size_t)p.level_count, sizeof *shards);
        if (!shards) return slab_fail_memory(err);
        layout->shards = memcpy(shards, levels, (size_t)p.level_count * sizeof *shards);
        layout->shard_count = p.level_count;
    }
    SLAB_TRY(finish(&p, &layout->order, &layout->chain, err));
    return slab_chain_valid(layout->chain) ? SLAB_OK : unsupported("this sequence of codecs", err);
}
