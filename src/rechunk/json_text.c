#include "rechunk/json_text.h"

#include "codec/unpack.h"

#include <math.h>

static void put_float(slab_buf *out, const void *element, uint32_t size, bool fill_value)
{
    double value;
    slab_cast(&value, SLAB_DTYPE(FLOAT, 8), element, SLAB_DTYPE(FLOAT, size), 1);
    if (isnan(value) && !fill_value)
        slab_buf_text(out, "null");
    else
        slab_json_put_float(out, value, false);
}

static void put_element(slab_buf *out, slab_dtype type, const void *element, bool fill_value)
{
    const slab_string *string = element;
    switch (type.kind) {
    case SLAB_KIND_FLOAT: put_float(out, element, type.size, fill_value); break;
    case SLAB_KIND_COMPLEX:
        for (size_t part = 0; part < 2; part++) {
            slab_buf_text(out, part ? ", " : "[");
            put_float(out, (const char *)element + part * type.size / 2, type.size / 2, fill_value);
        }
        slab_buf_text(out, "]");
        break;
    case SLAB_KIND_UTF32:
    case SLAB_KIND_STRING: slab_json_put_string(out, type, element, SLAB_JSON_ASCII); break;
    case SLAB_KIND_CHARS:
        /* TensorStore wants all the bytes of a fill value, padding included. */
        if (fill_value)
            slab_json_put_base64(out, element, type.size);
        else
            slab_json_put_string(out, type, element, SLAB_JSON_ASCII);
        break;
    case SLAB_KIND_BLOB: slab_json_put_base64(out, string->data, string->size); break;
    case SLAB_KIND_OPAQUE: slab_json_put_base64(out, element, type.size); break;
    default: slab_json_put_integer(out, type, element);
    }
}

void slab_zarr_put_fill(slab_buf *out, slab_dtype type, const void *element)
{
    put_element(out, type, element, true);
}

void slab_zarr_put_element(slab_buf *out, slab_dtype type, const void *element)
{
    put_element(out, type, element, false);
}

void slab_zarr_put_attr(slab_buf *out, const slab_attr *attr)
{
    if (attr->kind == SLAB_ATTR_TEXT) {
        slab_json_put_text(out, attr->data, attr->count, SLAB_JSON_ASCII);
    } else if (attr->kind == SLAB_ATTR_JSON) {
        slab_json_put_json(out, attr->data, attr->count, "null", SLAB_JSON_ASCII);
    } else {
        if (attr->count != 1) slab_buf_text(out, "[");
        for (size_t i = 0; i < attr->count; i++) {
            if (i) slab_buf_text(out, ", ");
            if (attr->kind == SLAB_ATTR_STRINGS)
                slab_json_put_name(out, ((const char *const *)attr->data)[i]);
            else
                put_element(out, attr->dtype, (const char *)attr->data + i * attr->dtype.size,
                            false);
        }
        if (attr->count != 1) slab_buf_text(out, "]");
    }
}
