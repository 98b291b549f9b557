#include "rechunk/encoding.h"

#include "cf/promote.h"
#include "cf/time.h"
#include "manifest/attrs.h"
#include "manifest/numbers.h"

#include <math.h>

#define F8 SLAB_DTYPE(FLOAT, 8)

static bool is_packed(const slab_var *var)
{
    return var->decode && (var->decode->scaled || var->decode->shifted);
}

static slab_attr_numbers numbers_of(const slab_var *var, const char *name)
{
    return slab_attr_numbers_of(slab_attrs_find(var->attrs, name));
}

/* A missing_value of NaN alone masks nothing. */
static bool is_idle(const slab_attr_numbers *missing)
{
    return missing->count == 1 && isnan(missing->values[0]);
}

/* JSON has neither NaN nor infinity, so only masking the values keeps what such a marker says. */
static bool has_marker_outside_json(const slab_var *var)
{
    slab_attr_numbers missing = numbers_of(var, "missing_value");
    if (!var->decode || var->type.kind == SLAB_KIND_COMPLEX) return false;
    if (is_idle(&missing)) return is_packed(var) && var->type.kind == SLAB_KIND_FLOAT;
    for (size_t i = 0; i < SLAB_MIN(missing.count, (size_t)SLAB_MAX_MASKS); i++) {
        if (!isfinite(missing.values[i])) return true;
    }
    return false;
}

/* JSON has one kind of float. xarray takes the decoded type from the type of scale_factor, so data
 * that NetCDF unpacks in float32 would be unpacked from Zarr in float64, to other values. */
static bool unpacks_otherwise_from_json(const slab_var *var)
{
    if (!is_packed(var) || var->decode->type.size == 8) return false;
    slab_attr_numbers scale = numbers_of(var, "scale_factor"),
                      offset = numbers_of(var, "add_offset");
    return (scale.present && !scale.weak) || (offset.present && !offset.weak);
}

/* netCDF-C shows HDF5's strings of fixed length as text, where xarray shows Zarr's as bytes. */
static bool is_fixed_text(const slab_manifest *manifest, const slab_var *var)
{
    return strcmp(manifest->format, "netcdf4") == 0 && var->type.kind == SLAB_KIND_CHARS &&
           var->type.size > 1;
}

static slab_status choose_type(slab_output *output, slab_dtype dtype, slab_error *err)
{
    const slab_var *var = output->var;
    slab_dtype decoded = slab_decoded_type(var);
    output->decode = unpacks_otherwise_from_json(var) || has_marker_outside_json(var);
    output->type = output->decode ? decoded : var->type;
    if (dtype.kind == SLAB_KIND_NONE) return SLAB_OK;
    if (!slab_dtype_valid(dtype) || !slab_dtype_is_number(dtype) || dtype.kind == SLAB_KIND_BOOL)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "dtype must be an integer or float type");
    if (output->subset->coordinate || !slab_dtype_is_number(var->type) ||
        var->type.kind == SLAB_KIND_BOOL || slab_var_is_time(var, NULL))
        return SLAB_OK;
    if (slab_dtype_equal(dtype, var->type) && !is_packed(var)) return SLAB_OK;
    if (var->undecodable)
        return slab_fail(err, SLAB_ERR_FORMAT, "%s: %s", var->name, var->undecodable);
    bool wider = decoded.kind == dtype.kind
                     ? dtype.size >= decoded.size
                     : decoded.kind == SLAB_KIND_UINT && dtype.size > decoded.size;
    if (dtype.kind != SLAB_KIND_FLOAT && !wider) {
        char from[32], to[32];
        slab_dtype_name(decoded, from);
        slab_dtype_name(dtype, to);
        return slab_fail(err, SLAB_ERR_ARGUMENT, "%s decodes to %s, which dtype %s cannot hold",
                         var->name, from, to);
    }
    output->decode = true;
    output->type = dtype;
    return SLAB_OK;
}

/* The CF conventions give the valid range in stored values. Some files give that of packed integers
 * in floats, and then it is unpacked already. */
static slab_status decode_range(slab_output *output, const char *name, const char *reversed,
                                slab_arena *arena, slab_error *err)
{
    const slab_var *var = output->var;
    const slab_attr *attr = slab_attrs_find(var->attrs, name);
    slab_attr_numbers range = slab_attr_numbers_of(attr);
    if (!attr) return SLAB_OK;
    if (range.count < 1 || range.count > 2 ||
        (range.type.kind == SLAB_KIND_FLOAT && var->type.kind != SLAB_KIND_FLOAT))
        return slab_attrs_set(arena, &output->attrs, *attr, err);

    slab_unpack unpack = var->decode ? *var->decode : (slab_unpack){.type = F8};
    unpack.mask_count = 0;
    bool falls = (unpack.scaled && unpack.scale < 0) || (unpack.rebased && unpack.multiply < 0);
    uint8_t *ends = slab_arena_alloc(arena, range.count, output->type.size);
    if (!ends) return slab_fail_memory(err);
    for (size_t i = 0; i < range.count; i++) {
        double end = range.values[falls ? range.count - 1 - i : i];
        if (unpack.view == SLAB_KIND_UINT && end < 0) end += ldexp(1, 8 * (int)var->type.size);
        uint64_t value;
        slab_cast(&value, unpack.type, &end, F8, 1);
        slab_unpack_apply(&unpack, &value, 1);
        slab_cast(ends + i * output->type.size, output->type, &value, unpack.type, 1);
    }
    slab_attr decoded = {
        falls ? reversed : name, SLAB_ATTR_VALUES, output->type, false, range.count, ends};
    return slab_attrs_set(arena, &output->attrs, decoded, err);
}

slab_status slab_output_decode_attrs(slab_output *output, slab_arena *arena, slab_error *err)
{
    SLAB_TRY(slab_attrs_decoded(arena, output->var, false, &output->attrs, err));
    SLAB_TRY(decode_range(output, "valid_range", "valid_range", arena, err));
    SLAB_TRY(decode_range(output, "valid_min", "valid_max", arena, err));
    return decode_range(output, "valid_max", "valid_min", arena, err);
}

/* The metadata can only say "NaN", so a chunk of NaNs with other bits is not fill. */
static void make_nans_plain(void *fill, slab_dtype type)
{
    if (type.kind != SLAB_KIND_FLOAT && type.kind != SLAB_KIND_COMPLEX) return;
    slab_dtype part = SLAB_DTYPE(FLOAT, slab_dtype_word(type));
    for (uint32_t at = 0; at < type.size; at += part.size) {
        double value, plain = NAN;
        slab_cast(&value, F8, (char *)fill + at, part, 1);
        if (isnan(value)) slab_cast((char *)fill + at, part, &plain, F8, 1);
    }
}

static slab_status describe(slab_output *output, const slab_manifest *manifest, int zarr_format,
                            slab_arena *arena, slab_error *err)
{
    const slab_var *var = output->var;
    if (is_fixed_text(manifest, var)) output->type = SLAB_DTYPE_STRING;
    slab_dtype type = output->type;
    void *fill = slab_arena_alloc(arena, 1, type.size);
    if (!fill) return slab_fail_memory(err);
    output->fill = fill;
    output->attrs = var->attrs;

    const double nan = NAN;
    const slab_attr *attr = slab_attrs_find(var->attrs, "_FillValue");
    const slab_layout *layout = var->parts[0].layout;
    if (output->decode) {
        output->masked = type.kind == SLAB_KIND_FLOAT;
        if (output->masked) slab_cast(fill, type, &nan, F8, 1);
        SLAB_TRY(slab_output_decode_attrs(output, arena, err));
    } else if (attr && slab_attr_element(attr, type, fill)) {
        output->masked = true;
        SLAB_TRY(slab_attrs_remove(arena, &output->attrs, "_FillValue", err));
    } else {
        memset(fill, 0, type.size);
        /* Taking on a Zarr source's fill keeps a sparse array sparse. */
        bool same = layout->keys != SLAB_KEYS_NONE && slab_dtype_equal(layout->type, type);
        if (same && layout->fill && slab_dtype_is_number(type))
            memcpy(fill, layout->fill, type.size);
        else if (!same && type.kind == SLAB_KIND_FLOAT)
            slab_cast(fill, type, &nan, F8, 1);
    }
    make_nans_plain(fill, type);
    slab_attr_numbers missing = numbers_of(var, "missing_value");
    if (is_idle(&missing)) SLAB_TRY(slab_attrs_remove(arena, &output->attrs, "missing_value", err));
    /* xarray masks Zarr 2's fill_value, so an array with no _FillValue must declare none. */
    output->sparse = !slab_dtype_is_variable(type) && (output->masked || zarr_format == 3);
    return SLAB_OK;
}

slab_status slab_output_encode(slab_output *output, const slab_manifest *manifest, slab_dtype dtype,
                               int zarr_format, slab_arena *arena, slab_error *err)
{
    SLAB_TRY(choose_type(output, dtype, err));
    return describe(output, manifest, zarr_format, arena, err);
}

slab_status slab_output_encode_stored(slab_output *output, const slab_manifest *manifest,
                                      int zarr_format, slab_arena *arena, slab_error *err)
{
    output->decode = output->masked = false;
    output->type = output->var->type;
    return describe(output, manifest, zarr_format, arena, err);
}
