#include "rechunk/json_text.h"

#include "codec/unpack.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* The length of the well-formed sequence at `text`, or minus the bytes that one U+FFFD replaces. */
static int utf8_length(const uint8_t *text, size_t size)
{
    uint8_t lead = text[0];
    if (lead < 0x80) return 1;
    if (lead < 0xC2 || lead > 0xF4) return -1;
    int length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    for (int i = 1; i < length; i++, low = 0x80, high = 0xBF) {
        if ((size_t)i == size || text[i] < low || text[i] > high) return -i;
    }
    return length;
}

/* Escaped, so that the text reads the same in any encoding. */
static void put_code_point(slab_buf *out, uint32_t code)
{
    if (code == '"' || code == '\\')
        slab_buf_printf(out, "\\%c", (int)code);
    else if (code >= 0x20 && code < 0x7F)
        slab_buf_le(out, code, 1);
    else if (code < 0x10000 || code > 0x10FFFF)
        slab_buf_printf(out, "\\u%04x", code < 0x10000 ? code : 0xFFFD);
    else
        slab_buf_printf(out, "\\u%04x\\u%04x", 0xD7C0 + (code >> 10), 0xDC00 + (code & 0x3FF));
}

void slab_json_put_text(slab_buf *out, const char *text, size_t size)
{
    slab_buf_text(out, "\"");
    for (const uint8_t *at = (const uint8_t *)text; size;) {
        int length = utf8_length(at, size);
        uint32_t code = length < 0 ? 0xFFFD : length == 1 ? at[0] : at[0] & (0x7FU >> length);
        for (int i = 1; i < length; i++) code = code << 6 | (at[i] & 0x3F);
        put_code_point(out, code);
        size_t used = (size_t)(length < 0 ? -length : length);
        at += used;
        size -= used;
    }
    slab_buf_text(out, "\"");
}

void slab_json_put_name(slab_buf *out, const char *name)
{
    slab_json_put_text(out, name, strlen(name));
}

void slab_json_put_base64(slab_buf *out, const void *data, size_t size)
{
    slab_buf_text(out, "\"");
    slab_buf_base64(out, data, size);
    slab_buf_text(out, "\"");
}

void slab_json_put_shape(slab_buf *out, const int64_t *shape, int rank)
{
    slab_buf_text(out, "[");
    for (int axis = 0; axis < rank; axis++)
        slab_buf_printf(out, "%s%lld", axis ? ", " : "", (long long)shape[axis]);
    slab_buf_text(out, "]");
}

static void put_float(slab_buf *out, const void *element, uint32_t size, bool quoted)
{
    double value;
    slab_cast(&value, SLAB_DTYPE(FLOAT, 8), element, SLAB_DTYPE(FLOAT, size), 1);
    if (!isfinite(value)) {
        const char *word = isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
        slab_buf_printf(out, quoted ? "\"%s\"" : "%s", word);
        return;
    }
    char text[48];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value) break;
    }
    /* The decimal point is the locale's, and may be several bytes. */
    size_t whole = strspn(text, "-0123456789");
    const char *rest = text + whole + strcspn(text + whole, "e0123456789");
    const char *point = *rest == 'e' ? "" : *rest ? "." : ".0";
    slab_buf_printf(out, "%.*s%s%s", (int)whole, text, point, rest);
}

static void put_utf32(slab_buf *out, const uint8_t *element, size_t count)
{
    while (count && slab_load_le(element + 4 * (count - 1), 4) == 0) count--;
    slab_buf_text(out, "\"");
    for (size_t i = 0; i < count; i++)
        put_code_point(out, (uint32_t)slab_load_le(element + 4 * i, 4));
    slab_buf_text(out, "\"");
}

void slab_json_put_element(slab_buf *out, slab_dtype type, const void *element, bool fill_value)
{
    const char *bytes = element;
    size_t size = type.size;
    int64_t number;
    if (slab_dtype_is_variable(type)) {
        bytes = ((const slab_string *)element)->data;
        size = ((const slab_string *)element)->size;
    }
    switch (type.kind) {
    case SLAB_KIND_BOOL: slab_buf_text(out, *bytes ? "true" : "false"); break;
    case SLAB_KIND_UINT:
        slab_buf_printf(out, "%llu", (unsigned long long)slab_load_le(element, (int)size));
        break;
    case SLAB_KIND_INT:
    case SLAB_KIND_DATETIME:
    case SLAB_KIND_TIMEDELTA:
        slab_cast(&number, SLAB_DTYPE(INT, 8), element, SLAB_DTYPE(INT, type.size), 1);
        slab_buf_printf(out, "%lld", (long long)number);
        break;
    case SLAB_KIND_FLOAT: put_float(out, element, type.size, fill_value); break;
    case SLAB_KIND_COMPLEX:
        for (size_t part = 0; part < 2; part++) {
            slab_buf_text(out, part ? ", " : "[");
            put_float(out, bytes + part * size / 2, type.size / 2, fill_value);
        }
        slab_buf_text(out, "]");
        break;
    case SLAB_KIND_UTF32: put_utf32(out, element, size / 4); break;
    default:
        while (type.kind == SLAB_KIND_CHARS && size && !bytes[size - 1]) size--;
        if (type.kind == SLAB_KIND_STRING || (type.kind == SLAB_KIND_CHARS && !fill_value))
            slab_json_put_text(out, bytes, size);
        else
            slab_json_put_base64(out, bytes, size);
    }
}

void slab_json_put_attr(slab_buf *out, const slab_attr *attr)
{
    if (attr->kind == SLAB_ATTR_TEXT) {
        slab_json_put_text(out, attr->data, attr->count);
    } else if (attr->kind == SLAB_ATTR_JSON) {
        slab_buf_add(out, attr->data, attr->count);
    } else {
        if (attr->count != 1) slab_buf_text(out, "[");
        for (size_t i = 0; i < attr->count; i++) {
            if (i) slab_buf_text(out, ", ");
            if (attr->kind == SLAB_ATTR_STRINGS)
                slab_json_put_name(out, ((const char *const *)attr->data)[i]);
            else
                slab_json_put_element(out, attr->dtype,
                                      (const char *)attr->data + i * attr->dtype.size, false);
        }
        if (attr->count != 1) slab_buf_text(out, "]");
    }
}
