#include "rechunk/attributes.h"

#include "cf/values.h"
#include "manifest/numbers.h"
#include "rechunk/json_text.h"

#include <math.h>

void slab_zarr_put_dims(slab_buf *out, const slab_output *output)
{
    slab_buf_text(out, "[");
    for (int axis = 0; axis < output->subset->rank; axis++) {
        if (axis) slab_buf_text(out, ", ");
        slab_json_put_name(out, output->dims[axis]);
    }
    slab_buf_text(out, "]");
}

/* In Zarr 3 xarray masks by this attribute, and wants a float as the base64 of a double. */
static void put_fill_attr(slab_buf *out, const slab_output *output)
{
    slab_dtype type = output->type;
    bool pair = type.kind == SLAB_KIND_COMPLEX;
    if (type.kind != SLAB_KIND_FLOAT && !pair) {
        slab_zarr_put_element(out, type, output->fill);
        return;
    }
    slab_dtype part = SLAB_DTYPE(FLOAT, slab_dtype_word(type));
    for (uint32_t at = 0; at < type.size; at += part.size) {
        double value;
        slab_cast(&value, SLAB_DTYPE(FLOAT, 8), (const char *)output->fill + at, part, 1);
        if (pair) slab_buf_text(out, at ? ", " : "[");
        slab_json_put_base64(out, &value, sizeof value);
    }
    if (pair) slab_buf_text(out, "]");
}

/* A _FillValue that no element of an integer array can equal masks nothing, but xarray would round
 * it to one that does, or fail on it. */
static bool is_idle_fill(const slab_attr *attr, const slab_output *output, int zarr_format)
{
    if (strcmp(attr->name, "_FillValue") != 0 || !slab_dtype_is_number(output->type)) return false;
    slab_attr_numbers fill = slab_attr_numbers_of(attr);
    if (zarr_format == 3 && fill.other) return true;
    if (!fill.count || fill.type.kind != SLAB_KIND_FLOAT) return false;
    return zarr_format == 3 || !isfinite(fill.values[0]);
}

/* xarray cannot open a Zarr 3 store in which text has a _FillValue, but takes a missing_value. NULL
 * if the array has one of those already. */
static const char *fill_attr_name(const slab_output *output, int zarr_format)
{
    bool text = slab_type_is_text(output->type) || slab_dtype_is_variable(output->type);
    if (zarr_format == 2 || !text) return "_FillValue";
    return slab_attrs_find(output->attrs, "missing_value") ? NULL : "missing_value";
}

void slab_zarr_put_attrs(slab_buf *out, slab_attrs attrs, const slab_output *output,
                         int zarr_format)
{
    const char *comma = "",
               *fill_name = output ? fill_attr_name(output, zarr_format) : "_FillValue";
    slab_buf_text(out, "{");
    for (size_t i = 0; i < attrs.count; i++) {
        const slab_attr *attr = &attrs.items[i];
        if (output && strcmp(attr->name, "_ARRAY_DIMENSIONS") == 0) continue;
        if (attr->implied && strcmp(attr->name, "_FillValue") != 0) continue;
        /* xarray takes this for a note on how NetCDF was written, not for an attribute. */
        if (output && attr->kind == SLAB_ATTR_VALUES &&
            strcmp(attr->name, "least_significant_digit") == 0)
            continue;
        if (output && is_idle_fill(attr, output, zarr_format)) continue;
        const char *name = strcmp(attr->name, "_FillValue") == 0 ? fill_name : attr->name;
        if (!name) continue;
        slab_buf_text(out, comma);
        slab_json_put_name(out, name);
        slab_buf_text(out, ": ");
        slab_zarr_put_attr(out, attr);
        comma = ", ";
    }
    if (output && zarr_format == 2 && (output->var->dims || output->scalar)) {
        slab_buf_printf(out, "%s\"_ARRAY_DIMENSIONS\": ", comma);
        slab_zarr_put_dims(out, output);
    }
    if (output && zarr_format == 3 && output->masked && fill_name &&
        !strchr("MmV", (int)output->type.kind)) {
        slab_buf_printf(out, "%s\"%s\": ", comma, fill_name);
        put_fill_attr(out, output);
    }
    slab_buf_text(out, "}");
}
