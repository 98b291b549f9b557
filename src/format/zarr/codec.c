/* Codecs that become one step of a chain. Version 2's ids are version 3's names without the prefix
 * "numcodecs.", and both take the same settings. */
#include "base/checked.h"
#include "format/zarr/array.h"

#include <math.h>

static slab_status unsupported_setting(const slab_zarr_named *codec, const char *name,
                                       slab_error *err)
{
    return slab_fail(err, SLAB_ERR_UNSUPPORTED, "the codec \"%s\" with %s %s is not supported",
                     codec->name.text, name,
                     slab_json_token_show(slab_json_token_get(codec->config, name)).text);
}

/* Leaves `*type` as it is if the setting is absent. */
static slab_status read_type(const slab_zarr_named *codec, const char *name, slab_stored_type *type,
                             slab_error *err)
{
    slab_json_token token = slab_json_token_get(codec->config, name);
    if (slab_json_token_type(token) &&
        !slab_zarr_numpy_type(slab_json_token_word(token).text, type))
        return unsupported_setting(codec, name, err);
    return SLAB_OK;
}

static slab_status read_types(const slab_zarr_named *codec, const char *decoded,
                              const char *encoded, slab_dtype type, slab_codec *step,
                              slab_error *err)
{
    step->decoded.type = type;
    SLAB_TRY(read_type(codec, decoded, &step->decoded, err));
    step->encoded = step->decoded;
    return read_type(codec, encoded, &step->encoded, err);
}

static slab_status read_scale(const slab_zarr_named *codec, slab_codec *step, slab_error *err)
{
    slab_json_token scale = slab_json_token_get(codec->config, "scale");
    slab_json_token offset = slab_json_token_get(codec->config, "offset");
    step->id = SLAB_CODEC_SCALE_OFFSET;
    step->scale = 1;
    if (scale.data && !(slab_json_token_double(scale, &step->scale) && isnormal(step->scale)))
        return unsupported_setting(codec, "scale", err);
    if (offset.data && !(slab_json_token_double(offset, &step->offset) && isfinite(step->offset)))
        return unsupported_setting(codec, "offset", err);
    return SLAB_OK;
}

/* A number in the form of a fill value of `type`. Leaves `*out` as it is if there is none. */
static bool read_number(slab_json_token token, slab_dtype type, double *out)
{
    uint64_t element;
    if (!token.data) return true;
    if (!slab_dtype_is_number(type) || !slab_zarr_number(token, type, &element)) return false;
    slab_cast(out, SLAB_DTYPE(FLOAT, 8), &element, type, 1);
    return type.kind == SLAB_KIND_FLOAT || fabs(*out) < 0x1p53;
}

static slab_status read_registered_scale(const slab_zarr_named *codec, slab_dtype type,
                                         slab_codec *step, slab_error *err)
{
    step->id = type.kind == SLAB_KIND_FLOAT ? SLAB_CODEC_SCALE_OFFSET : SLAB_CODEC_INTEGER_SCALE;
    step->decoded.type = step->encoded.type = type;
    step->scale = 1;
    if (!read_number(slab_json_token_get(codec->config, "scale"), type, &step->scale) ||
        !isnormal(step->scale))
        return unsupported_setting(codec, "scale", err);
    if (!read_number(slab_json_token_get(codec->config, "offset"), type, &step->offset) ||
        !isfinite(step->offset))
        return unsupported_setting(codec, "offset", err);
    return SLAB_OK;
}

static slab_status read_cast_value(const slab_zarr_named *codec, slab_dtype type, slab_codec *step,
                                   slab_error *err)
{
    *step = (slab_codec){SLAB_CODEC_CAST_VALUE, .decoded.type = type};
    SLAB_TRY(read_type(codec, "data_type", &step->encoded, err));
    slab_dtype stored = step->encoded.type;
    slab_json_token rounding = slab_json_token_get(codec->config, "rounding");
    step->params[1] = type.kind == SLAB_KIND_FLOAT && rounding.data &&
                      !slab_json_token_is(rounding, "nearest-even");
    step->params[2] =
        slab_dtype_is_integer(type) && slab_dtype_is_integer(stored) &&
        slab_json_token_is(slab_json_token_get(codec->config, "out_of_range"), "wrap");
    slab_json_token map = slab_json_token_get(codec->config, "scalar_map");
    slab_json_items pairs = slab_json_token_items(slab_json_token_get(map, "decode"));
    if (!slab_json_items_next(&pairs)) return SLAB_OK;
    slab_json_items pair = slab_json_token_items(pairs.value);
    step->params[0] = 1;
    bool single = slab_json_items_next(&pair) && read_number(pair.value, stored, &step->scale) &&
                  slab_json_items_next(&pair) && read_number(pair.value, type, &step->offset) &&
                  !slab_json_items_next(&pairs);
    return single ? SLAB_OK : unsupported_setting(codec, "scalar_map", err);
}
static slab_status read_element_codec(const slab_zarr_named *codec, const char *id, slab_dtype type,
                                      slab_codec *step, slab_error *err)
{
    if (strcmp(id, "delta") == 0 || strcmp(id, "quantize") == 0) {
        step->id = id[0] == 'd' ? SLAB_CODEC_DELTA : SLAB_CODEC_CAST;
        return read_types(codec, "dtype", "astype", type, step, err);
    }
    if (strcmp(id, "astype") == 0) {
        step->id = SLAB_CODEC_CAST;
        return read_types(codec, "decode_dtype", "encode_dtype", type, step, err);
    }
    if (strcmp(id, "fixedscaleoffset") == 0) {
        SLAB_TRY(read_types(codec, "dtype", "astype", type, step, err));
        return read_scale(codec, step, err);
    }
    if (strcmp(id, "scale_offset") == 0) return read_registered_scale(codec, type, step, err);
    if (strcmp(id, "cast_value") == 0) return read_cast_value(codec, type, step, err);
    return slab_fail(err, SLAB_ERR_UNSUPPORTED, "the codec \"%s\" is not supported",
                     codec->name.text);
}

static slab_status read_shuffle(const slab_zarr_named *codec, slab_dtype type, slab_codec *step,
                                slab_error *err)
{
    slab_json_token token = slab_json_token_get(codec->config, "elementsize");
    bool v2 = strcmp(codec->name.text, "shuffle") == 0;
    step->item_size = v2 ? 4 : type.size;
    if (slab_json_token_type(token) &&
        (!slab_zarr_number(token, SLAB_DTYPE(UINT, 4), &step->item_size) ||
         (!v2 && step->item_size == 0 && slab_json_token_type(token) == '"')))
        return unsupported_setting(codec, "elementsize", err);
    return SLAB_OK;
}

static slab_status read_params(const slab_zarr_named *codec, slab_codec *step, slab_error *err)
{
    const char *const *names = slab_codec_ops_of(step)->params;
    for (int i = 0; i < SLAB_CODEC_PARAMS && names[i]; i++) {
        slab_json_token token = slab_json_token_get(codec->config, names[i]);
        if (slab_json_token_type(token) &&
            !slab_zarr_number(token, SLAB_DTYPE(UINT, 4), &step->params[i]))
            return unsupported_setting(codec, names[i], err);
    }
    return SLAB_OK;
}

slab_status slab_zarr_codec(const slab_zarr_named *codec, slab_dtype type, slab_codec *step,
                            slab_zarr_role *role, slab_error *err)
{
    static const char prefix[] = "numcodecs.";
    const char *id = codec->name.text;
    if (strncmp(id, prefix, sizeof prefix - 1) == 0) id += sizeof prefix - 1;
    *step = (slab_codec){0};
    *role = SLAB_ZARR_NOTHING;
    if (strcmp(id, "bitround") == 0) return SLAB_OK;
    *step = slab_codec_from_zarr(id);
    if (step->id == SLAB_CODEC_SHUFFLE) {
        SLAB_TRY(read_shuffle(codec, type, step, err));
        if (step->item_size <= 1) return SLAB_OK;
    }
    if (step->id) {
        slab_json_token location = slab_json_token_get(codec->config, "location");
        if (slab_json_token_type(location)) step->at_start = slab_json_token_is(location, "start");
        SLAB_TRY(read_params(codec, step, err));
        *role = SLAB_ZARR_BYTES;
    } else {
        SLAB_TRY(read_element_codec(codec, id, type, step, err));
        if (step->id == SLAB_CODEC_CAST && step->decoded.big_endian == step->encoded.big_endian &&
            slab_dtype_equal(step->decoded.type, step->encoded.type))
            return SLAB_OK;
        *role = SLAB_ZARR_ELEMENTS;
    }
    if (slab_chain_valid((slab_chain){step, 1})) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                     "the codec \"%s\" with settings %s is not supported", codec->name.text,
                     slab_json_token_show(codec->config).text);
}
