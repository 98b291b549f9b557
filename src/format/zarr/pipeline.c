/* From a list of codecs to a layout. Transposes become its axis order, and are no steps. */
#include "format/zarr/pipeline.h"

#include "codec/grib/field.h"

#include <math.h>

void slab_pipeline_start(slab_pipeline *p, slab_zarr_array *array, const int64_t *shape,
                         slab_dtype type)
{
    *p = (slab_pipeline){
        .array = array, .shape = shape, .type = type, .keeps_fill = true, .raw_fill = true};
    for (int axis = 0; axis < SLAB_MAX_RANK; axis++) p->order[axis] = (uint8_t)axis;
}

slab_status slab_pipeline_add(slab_pipeline *p, const slab_codec *step, slab_error *err)
{
    if (p->count == SLAB_MAX_CODECS)
        return slab_fail(err, SLAB_ERR_FORMAT, "there are more codecs than the limit of %d",
                         SLAB_MAX_CODECS);
    p->steps[p->count++] = *step;
    return SLAB_OK;
}

bool slab_pipeline_has(const slab_pipeline *p, slab_codec_id id)
{
    for (int i = 0; i < p->count; i++) {
        if (p->steps[i].id == id) return true;
    }
    return false;
}

slab_status slab_pipeline_finish(const slab_pipeline *p, const uint8_t **order, slab_chain *chain,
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

slab_status slab_zarr_transpose(uint8_t *order, int rank, slab_json_token config, slab_error *err)
{
    slab_json_token list = slab_json_token_get(config, "order");
    uint8_t before[SLAB_MAX_RANK + 1];
    memcpy(before, order, (size_t)rank);
    if (slab_json_token_is(list, "C"))
        return SLAB_OK; /* this and "F" are from drafts of version 3 */
    if (slab_json_token_is(list, "F")) {
        for (int i = 0; i < rank; i++) order[i] = before[rank - 1 - i];
        return SLAB_OK;
    }
    bool valid = slab_json_token_type(list) == '[' && slab_json_token_count(list) == (size_t)rank;
    uint64_t seen = 0, axis;
    for (slab_json_items items = slab_json_token_items(list);
         valid && slab_json_items_next(&items);) {
        valid = slab_json_token_uint(items.value, &axis) && axis < (uint64_t)rank &&
                !(seen >> axis & 1);
        if (!valid) break;
        seen |= (uint64_t)1 << axis;
        order[items.count - 1] = before[axis];
    }
    if (valid) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_FORMAT,
                     "the order of a transpose must name each axis once, not %s",
                     slab_json_token_show(list).text);
}

slab_status slab_zarr_endian(slab_json_token config, bool *big_endian, slab_error *err)
{
    slab_json_token endian = slab_json_token_get(config, "endian");
    *big_endian = slab_json_token_is(endian, "big");
    if (*big_endian || !slab_json_token_type(endian) || slab_json_token_is(endian, "little"))
        return SLAB_OK;
    return slab_fail(err, SLAB_ERR_FORMAT, "endian must be \"little\" or \"big\", not %s",
                     slab_json_token_show(endian).text);
}

void slab_pipeline_store(slab_pipeline *p, bool big_endian)
{
    big_endian = big_endian && slab_dtype_word(p->type) > 1;
    if (p->count)
        p->steps[p->count - 1].encoded.big_endian = big_endian;
    else
        p->big_endian = big_endian;
}

static slab_status add_element_step(slab_pipeline *p, const slab_zarr_named *codec,
                                    const slab_codec *step, slab_error *err)
{
    if (step->decoded.big_endian || step->encoded.big_endian ||
        step->decoded.type.size != p->type.size)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                         "the codec \"%s\" with a type that is not the array's is not supported",
                         codec->name.text);
    if (step->id == SLAB_CODEC_CAST_VALUE || step->id == SLAB_CODEC_INTEGER_SCALE)
        p->raw_fill = false;
    if (step->id == SLAB_CODEC_SCALE_OFFSET) {
        /* zarr-python hands the fill value past numcodecs' filters as it is, so an absent inner
         * chunk is that value unscaled. The codecs of the specification encode it. */
        uint8_t bytes[8];
        double fill = 1;
        if (slab_zarr_number(p->array->fill, SLAB_DTYPE(FLOAT, 8), bytes)) memcpy(&fill, bytes, 8);
        bool unchanged = isnan(fill) || (fill == 0 && step->offset == 0);
        if (slab_zarr_is(codec, "scale_offset"))
            p->raw_fill = p->raw_fill && unchanged;
        else
            p->keeps_fill = p->keeps_fill && unchanged;
    }
    p->type = step->encoded.type;
    return slab_pipeline_add(p, step, err);
}

/* The codec of the package gribberish, whose chunk is a GRIB message. */
static slab_status add_grib(slab_pipeline *p, slab_json_token config, slab_error *err)
{
    slab_json_token field = slab_json_token_get(config, "var");
    if (p->type.kind != SLAB_KIND_FLOAT || slab_json_token_is(field, "latitude") ||
        slab_json_token_is(field, "longitude"))
        return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                         "the codec \"gribberish\" is only supported for a field's floats");
    slab_codec widen = {SLAB_CODEC_CAST, .decoded.type = p->type,
                        .encoded.type = SLAB_DTYPE(FLOAT, 4)};
    slab_codec grib = {.id = SLAB_CODEC_GRIB};
    if (slab_json_token_type(slab_json_token_get(config, "north_up")) == 't')
        grib.params[SLAB_GRIB_LAYOUT] |= SLAB_GRIB_NORTH_UP;
    if (slab_json_token_type(slab_json_token_get(config, "adjust_longitude_range")) == 't')
        grib.params[SLAB_GRIB_LAYOUT] |= SLAB_GRIB_FROM_DATE_LINE;
    if (p->type.size == 8) grib.params[SLAB_GRIB_LAYOUT] |= SLAB_GRIB_DOUBLES;
    if (p->type.size == 2) SLAB_TRY(slab_pipeline_add(p, &widen, err));
    return slab_pipeline_add(p, &grib, err);
}
/* Takes a codec that turns elements into bytes, if it is one. */
static slab_status add_serializer(slab_pipeline *p, const slab_zarr_named *codec, bool is_last,
                                  bool *taken, slab_error *err)
{
    bool counted = slab_zarr_is(codec, "vlen-utf8") || slab_zarr_is(codec, "vlen-bytes");
    *taken = true;
    if (slab_zarr_is(codec, "sharding_indexed"))
        return slab_pipeline_add_shard(p, codec->config, is_last, err);
    if (slab_zarr_is(codec, "gribberish")) return add_grib(p, codec->config, err);
    *taken = counted || slab_zarr_is(codec, "bytes") || slab_zarr_is(codec, "endian");
    if (!*taken) return SLAB_OK;
    if (counted != slab_dtype_is_variable(p->type))
        return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                         "the codec \"%s\" on this data type is not supported", codec->name.text);
    bool big_endian = false;
    if (counted)
        p->array->layout->strings = SLAB_STRINGS_COUNTED;
    else
        SLAB_TRY(slab_zarr_endian(codec->config, &big_endian, err));
    if (big_endian && p->array->var.storage.fields)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "a big-endian struct is not supported");
    slab_pipeline_store(p, big_endian);
    return SLAB_OK;
}

slab_status slab_pipeline_read(slab_pipeline *p, slab_json_token list, slab_error *err)
{
    size_t count = slab_json_token_type(list) == '[' ? slab_json_token_count(list) : 0;
    bool serialized = false;
    for (slab_json_items items = slab_json_token_items(list);
         count && slab_json_items_next(&items);) {
        slab_zarr_named codec;
        SLAB_TRY(slab_zarr_named_of(items.value, "a codec", &codec, err));
        if (!serialized && slab_zarr_is(&codec, "transpose")) {
            if (slab_pipeline_has(p, SLAB_CODEC_DELTA))
                return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                                 "a transpose after delta is not supported");
            SLAB_TRY(slab_zarr_transpose(p->order, p->array->var.rank, codec.config, err));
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
        SLAB_TRY(serialized ? slab_pipeline_add(p, &step, err)
                            : add_element_step(p, &codec, &step, err));
    }
    if (serialized) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_FORMAT,
                     "codecs must list one that turns elements into bytes, such as \"bytes\"");
}

/* netCDF-C writes a shuffle's elementsize as 0, at first in quotes, and means the type's size. To
 * numcodecs 0 means no shuffle. */
static slab_status add_unsized_shuffle(slab_pipeline *p, slab_json_token config, slab_error *err)
{
    if (p->type.size == 1) return SLAB_OK;
    bool by_netcdf = p->array->by_netcdf ||
                     slab_json_token_type(slab_json_token_get(config, "elementsize")) == '"';
    if (!by_netcdf || !slab_dtype_is_number(p->type))
        return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                         "a shuffle with elementsize 0 means one thing to netCDF-C and another to "
                         "numcodecs: open the store from its root, or state the size in .zarray");
    return slab_pipeline_add(p, &(slab_codec){.id = SLAB_CODEC_SHUFFLE, .item_size = p->type.size},
                             err);
}

static slab_status add_v2_codec(slab_pipeline *p, slab_json_token config, slab_error *err)
{
    slab_layout *layout = p->array->layout;
    slab_zarr_named codec = {slab_json_token_word(slab_json_token_get(config, "id")), config};
    if (!codec.name.text[0])
        return slab_fail(err, SLAB_ERR_FORMAT, "a codec must be an object with an id, not %s",
                         slab_json_token_show(config).text);
    if (slab_dtype_is_variable(p->type) && !layout->strings) {
        if (slab_zarr_is(&codec, "json2"))
            layout->strings = SLAB_STRINGS_JSON;
        else if (slab_zarr_is(&codec, "vlen-utf8") || slab_zarr_is(&codec, "vlen-bytes"))
            layout->strings = SLAB_STRINGS_COUNTED;
        else
            return slab_fail(err, SLAB_ERR_UNSUPPORTED, "the object codec \"%s\" is not supported",
                             codec.name.text);
        return SLAB_OK;
    }
    slab_codec step;
    slab_zarr_role role;
    SLAB_TRY(slab_zarr_codec(&codec, p->type, &step, &role, err));
    if (step.id == SLAB_CODEC_SHUFFLE && step.item_size == 0)
        return add_unsized_shuffle(p, config, err);
    if (role == SLAB_ZARR_ELEMENTS) p->type = step.encoded.type;
    return role == SLAB_ZARR_NOTHING ? SLAB_OK : slab_pipeline_add(p, &step, err);
}

static slab_status read_v2_codecs(slab_pipeline *p, slab_json_token doc, slab_error *err)
{
    const slab_layout *layout = p->array->layout;
    slab_json_token filters = slab_zarr_member(p->array, "filters"),
                    order = slab_zarr_member(p->array, "order");
    slab_json_token compressor = slab_zarr_member(p->array, "compressor");
    if (slab_json_token_type(filters) && slab_json_token_type(filters) != '[')
        return slab_fail(err, SLAB_ERR_FORMAT, "filters must be a list or null");
    if (!slab_json_token_is(order, "C") && !slab_json_token_is(order, "F"))
        return slab_fail(err, SLAB_ERR_FORMAT, "order must be \"C\" or \"F\", not %s",
                         slab_json_token_show(order).text);
    p->big_endian = layout->big_endian;
    for (slab_json_items items = slab_json_token_items(filters); slab_json_items_next(&items);)
        SLAB_TRY(add_v2_codec(p, items.value, err));
    if (slab_json_token_type(compressor)) SLAB_TRY(add_v2_codec(p, compressor, err));
    if (slab_dtype_is_variable(layout->type) && !layout->strings)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                         "the data type \"|O\" without a codec is not supported");
    /* Nested lists are in C order whatever the array says. */
    return layout->strings == SLAB_STRINGS_JSON
               ? SLAB_OK
               : slab_zarr_transpose(p->order, layout->rank, doc, err);
}

slab_status slab_zarr_pipeline(slab_zarr_array *array, slab_error *err)
{
    slab_layout *layout = array->layout;
    slab_shard levels[SLAB_MAX_SHARD_DEPTH] = {0};
    slab_pipeline p;
    slab_pipeline_start(&p, array, layout->cell, layout->type);
    p.levels = levels;
    SLAB_TRY(array->version == 2 ? read_v2_codecs(&p, array->doc, err)
                                 : slab_pipeline_read(&p, slab_zarr_member(array, "codecs"), err));
    layout->big_endian = p.big_endian;
    if (p.level_count) {
        slab_shard *shards = slab_arena_alloc(array->arena, (size_t)p.level_count, sizeof *shards);
        if (!shards) return slab_fail_memory(err);
        layout->shards = memcpy(shards, levels, (size_t)p.level_count * sizeof *shards);
        layout->shard_count = p.level_count;
    }
    SLAB_TRY(slab_pipeline_finish(&p, &layout->order, &layout->chain, err));
    return slab_chain_valid(layout->chain)
               ? SLAB_OK
               : slab_fail(err, SLAB_ERR_UNSUPPORTED, "this sequence of codecs is not supported");
}
