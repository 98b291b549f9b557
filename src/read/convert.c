#include "read/convert.h"

#include "base/checked.h"

#include <math.h>

/* Whether unpacking does anything after its cast. A NaN mask matches nothing. */
static bool has_effect(const slab_unpack *unpack)
{
    for (int i = 0; i < unpack->mask_count; i++) {
        if (!isnan(unpack->masks[i])) return true;
    }
    return unpack->scaled || unpack->shifted || unpack->rebased;
}

static slab_dtype last_type(const slab_converter *converter)
{
    return converter->count ? converter->stages[converter->count - 1].type : converter->from;
}

static slab_status add_stage(slab_converter *converter, slab_convert_stage stage, slab_error *err)
{
    if (converter->count == SLAB_CONVERT_MAX_STAGES)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "a conversion has more than %d stages",
                         SLAB_CONVERT_MAX_STAGES);
    converter->stages[converter->count++] = stage;
    converter->widest = SLAB_MAX(converter->widest, stage.type.size);
    return SLAB_OK;
}

static slab_status add_cast(slab_converter *converter, slab_dtype type, slab_error *err)
{
    slab_dtype from = last_type(converter);
    /* A variable-length element is made as it is stored. */
    if (slab_dtype_is_variable(type) || (type.kind == from.kind && type.size == from.size))
        return SLAB_OK;
    return add_stage(converter, (slab_convert_stage){SLAB_CONVERT_CAST, type, NULL}, err);
}

static slab_status add_unpack(slab_converter *converter, const slab_unpack *unpack, slab_error *err)
{
    if (unpack->view != SLAB_KIND_NONE) {
        slab_dtype viewed = last_type(converter);
        viewed.kind = unpack->view;
        SLAB_TRY(add_stage(converter, (slab_convert_stage){SLAB_CONVERT_REINTERPRET, viewed, NULL},
                           err));
    }
    SLAB_TRY(add_cast(converter, unpack->type, err));
    if (!has_effect(unpack) || slab_dtype_is_variable(unpack->type)) return SLAB_OK;
    return add_stage(converter, (slab_convert_stage){SLAB_CONVERT_UNPACK, unpack->type, unpack},
                     err);
}

/* A stage on floats that are wide enough for the values and the result. */
static slab_status add_float_stage(slab_converter *converter, slab_convert_op op, slab_error *err)
{
    slab_dtype value = last_type(converter);
    bool wide = converter->result->type.size == 8 || value.size == 8 ||
                (value.size == 4 && value.kind != SLAB_KIND_FLOAT);
    slab_dtype type = SLAB_DTYPE(FLOAT, wide ? 8 : 4);
    SLAB_TRY(add_cast(converter, type, err));
    return add_stage(converter, (slab_convert_stage){op, type, NULL}, err);
}

static slab_status add_finish(slab_converter *converter, const slab_result *result, slab_error *err)
{
    if (result->transform) SLAB_TRY(add_float_stage(converter, SLAB_CONVERT_TRANSFORM, err));
    if (result->norm) SLAB_TRY(add_float_stage(converter, SLAB_CONVERT_NORMALISE, err));
    if (result->fills_nan && last_type(converter).kind == SLAB_KIND_FLOAT)
        SLAB_TRY(add_float_stage(converter, SLAB_CONVERT_FILL_NAN, err));
    if (result->map) {
        SLAB_TRY(add_cast(converter, result->map->from, err));
        return add_stage(converter, (slab_convert_stage){SLAB_CONVERT_MAP, result->type, NULL},
                         err);
    }
    int first = converter->count;
    if (result->type.kind == SLAB_KIND_BFLOAT)
        SLAB_TRY(add_cast(converter, SLAB_DTYPE(FLOAT, 4), err));
    SLAB_TRY(add_cast(converter, result->type, err));
    for (int i = first; result->exact_range && i < converter->count; i++)
        converter->stages[i].op = SLAB_CONVERT_CHECKED_CAST;
    return SLAB_OK;
}

slab_status slab_converter_init(slab_converter *converter, const slab_var *var,
                                const slab_part *part, const slab_result *result, slab_error *err)
{
    const slab_layout *layout = part->layout;
    uint32_t word = slab_dtype_word(layout->type);
    converter->result = result;
    converter->from = layout->type;
    converter->swap = layout->big_endian && word > 1 ? word : 0;
    converter->count = 0;
    converter->widest = layout->type.size;
    if (part->unpack) SLAB_TRY(add_unpack(converter, part->unpack, err));
    SLAB_TRY(add_cast(converter, var->type, err));
    if (result->decode) SLAB_TRY(add_unpack(converter, result->decode, err));
    SLAB_TRY(add_finish(converter, result, err));
    converter->verbatim =
        !converter->count && !converter->swap && !slab_dtype_is_variable(result->type);
    return SLAB_OK;
}
