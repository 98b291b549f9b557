/* The stored type, fill value and attributes of an array of the result. */
#include "rechunk/output.h"

#include "base/json.h"
#include "cf/time.h"

#include <math.h>

static const char *const packing_attrs[] = {"_FillValue", "scale_factor", "add_offset",
                                            "missing_value", "_Unsigned"};

/* Leaves out the first `count` of the packing attributes. */
static slab_status drop_attrs(slab_attrs *attrs, size_t count, slab_arena *arena, slab_error *err)
{
    slab_attr *items = slab_arena_alloc(arena, attrs->count, sizeof *items);
    if (!items) return slab_fail_memory(err);
    size_t kept = 0;
    for (size_t i = 0; i < attrs->count; i++) {
        bool keep = true;
        for (size_t k = 0; k < count; k++)
            keep &= strcmp(attrs->items[i].name, packing_attrs[k]) != 0;
        if (keep) items[kept++] = attrs->items[i];
    }
    *attrs = (slab_attrs){items, kept};
    return SLAB_OK;
}

/* JSON has one kind of float. xarray takes the decoded type from the type of scale_factor, so data
 * that NetCDF unpacks in float32 would be unpacked from Zarr in float64, to other values. */
static bool unpacks_otherwise_from_json(const slab_var *var)
{
    if (!var->decode || !(var->decode->scaled || var->decode->shifted)) return false;
    for (size_t i = 1; i <= 2 && var->decode->type.size < 8; i++) {
        const slab_attr *attr = slab_attrs_find(var->attrs, packing_attrs[i]);
        if (attr && attr->kind == SLAB_ATTR_VALUES) return true;
    }
    return false;
}

static slab_status choose_type(slab_output *output, slab_dtype dtype, slab_error *err)
{
    const slab_var *var = output->var;
    slab_dtype decoded = var->decode ? var->decode->type : var->type;
    output->decode = unpacks_otherwise_from_json(var);
    output->type = output->decode ? decoded : var->type;
    if (dtype.kind == SLAB_KIND_NONE) return SLAB_OK;
    if (!slab_dtype_valid(dtype) || !slab_dtype_is_number(dtype) || dtype.kind == SLAB_KIND_BOOL)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "dtype must be an integer or float type");
    if (output->coordinate || !slab_dtype_is_number(var->type) ||
        var->type.kind == SLAB_KIND_BOOL || slab_var_is_time(var, NULL))
        return SLAB_OK;
    bool packed = var->decode && (var->decode->scaled || var->decode->shifted);
    if (slab_dtype_equal(dtype, var->type) && !packed) return SLAB_OK;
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

/* Stores a number of type `from` as `to`. Integers must come through exactly. */
static bool cast_fill(const void *value, slab_dtype from, slab_dtype to, void *out)
{
    double before, after;
    uint64_t back = 0;
    slab_cast(out, to, value, from, 1);
    slab_cast(&before, SLAB_DTYPE(FLOAT, 8), value, from, 1);
    slab_cast(&after, SLAB_DTYPE(FLOAT, 8), out, to, 1);
    slab_cast(&back, from, out, to, 1);
    return to.kind == SLAB_KIND_FLOAT || (before == after && memcmp(&back, value, from.size) == 0);
}

static bool json_fill(const slab_attr *attr, slab_dtype type, void *out)
{
    json_object *value;
    if (slab_json_parse(attr->data, attr->count, &value, NULL) != SLAB_OK) return false;
    bool known = false;
    if (json_object_is_type(value, json_type_double)) {
        double number = json_object_get_double(value);
        known = cast_fill(&number, SLAB_DTYPE(FLOAT, 8), type, out);
    } else if (json_object_is_type(value, json_type_int)) {
        int64_t number = json_object_get_int64(value);
        uint64_t large = json_object_get_uint64(value);
        known = number < 0 ? cast_fill(&number, SLAB_DTYPE(INT, 8), type, out)
                           : cast_fill(&large, SLAB_DTYPE(UINT, 8), type, out);
    }
    json_object_put(value);
    return known;
}

/* In Zarr 3, xarray gives a float as the base64 of a double, and a complex number as two. */
static bool base64_fill(const slab_attr *attr, slab_dtype type, void *out)
{
    static const char gaps[] = "[], \"";
    slab_dtype part = SLAB_DTYPE(FLOAT, slab_dtype_word(type));
    const char *text = attr->data;
    for (uint32_t at = 0; at < type.size; at += part.size) {
        text += strspn(text, gaps);
        slab_buf bytes = {0};
        bool known = slab_buf_unbase64(&bytes, text, strcspn(text, gaps)) && bytes.size == 8;
        if (known) slab_cast((char *)out + at, part, bytes.data, SLAB_DTYPE(FLOAT, 8), 1);
        slab_buf_release(&bytes);
        if (!known) return false;
        text += strcspn(text, gaps);
    }
    return true;
}

/* The _FillValue as an element of `type`, if it is one. */
static bool attr_fill(const slab_attr *attr, slab_dtype type, void *out)
{
    bool one = attr->kind == SLAB_ATTR_VALUES && attr->count == 1;
    if (slab_dtype_is_variable(type)) return false;
    if (one && slab_dtype_equal(attr->dtype, type)) return memcpy(out, attr->data, type.size);
    if (attr->kind == SLAB_ATTR_TEXT && type.kind == SLAB_KIND_CHARS && attr->count <= type.size)
        return memcpy(out, attr->data, attr->count);
    if ((attr->kind == SLAB_ATTR_TEXT && type.kind == SLAB_KIND_FLOAT) ||
        (attr->kind == SLAB_ATTR_JSON && type.kind == SLAB_KIND_COMPLEX))
        return base64_fill(attr, type, out);
    if (!slab_dtype_is_number(type)) return false;
    if (attr->kind == SLAB_ATTR_JSON) return json_fill(attr, type, out);
    return one && slab_dtype_is_number(attr->dtype) &&
           cast_fill(attr->data, attr->dtype, type, out);
}

/* The metadata can only say "NaN", so a chunk of NaNs with other bits is not fill. */
static void make_nans_plain(void *fill, slab_dtype type)
{
    if (type.kind != SLAB_KIND_FLOAT && type.kind != SLAB_KIND_COMPLEX) return;
    slab_dtype part = SLAB_DTYPE(FLOAT, slab_dtype_word(type));
    for (uint32_t at = 0; at < type.size; at += part.size) {
        double value, plain = NAN;
        slab_cast(&value, SLAB_DTYPE(FLOAT, 8), (char *)fill + at, part, 1);
        if (isnan(value)) slab_cast((char *)fill + at, part, &plain, SLAB_DTYPE(FLOAT, 8), 1);
    }
}

slab_status slab_output_encode(slab_output *output, slab_dtype dtype, int zarr_format,
                               slab_arena *arena, slab_error *err)
{
    const slab_var *var = output->var;
    SLAB_TRY(choose_type(output, dtype, err));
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
        if (output->masked) slab_cast(fill, type, &nan, SLAB_DTYPE(FLOAT, 8), 1);
        SLAB_TRY(drop_attrs(&output->attrs, SLAB_COUNT(packing_attrs), arena, err));
    } else if (attr && attr_fill(attr, type, fill)) {
        output->masked = true;
        SLAB_TRY(drop_attrs(&output->attrs, 1, arena, err));
    } else {
        memset(fill, 0, type.size);
        /* Taking on a Zarr source's fill keeps a sparse array sparse. */
        bool same = layout->keys != SLAB_KEYS_NONE && slab_dtype_equal(layout->type, type);
        if (same && layout->fill && slab_dtype_is_number(type))
            memcpy(fill, layout->fill, type.size);
        else if (!same && type.kind == SLAB_KIND_FLOAT)
            slab_cast(fill, type, &nan, SLAB_DTYPE(FLOAT, 8), 1);
    }
    make_nans_plain(fill, type);
    /* xarray masks Zarr 2's fill_value, so an array with no _FillValue must declare none. */
    output->sparse = !slab_dtype_is_variable(type) && (output->masked || zarr_format == 3);
    return SLAB_OK;
}
