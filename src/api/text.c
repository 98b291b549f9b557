/* Elements and attributes as text, for people and as JSON. */
#include "base/checked.h"
#include "base/json_write.h"
#include "codec/unpack.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

static slab_json_style quoting_of(slab_text_style style)
{
    return style == SLAB_TEXT_UNQUOTED ? SLAB_JSON_UNQUOTED : SLAB_JSON_READABLE;
}

static void put_float(slab_buf *out, uint32_t size, const void *element, slab_text_style style)
{
    double value;
    slab_cast(&value, SLAB_DTYPE(FLOAT, 8), element, SLAB_DTYPE(FLOAT, size), 1);
    if (isfinite(value) || style == SLAB_TEXT_JSON)
        slab_json_put_float(out, value, size < 8);
    else
        slab_buf_text(out, isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
}

/* False if the unit, or the year, is not one that a date can show. */
static bool put_date(slab_buf *out, const char *unit, int64_t count)
{
    static const struct {
        const char *name;
        int64_t seconds;
        int64_t ticks;
        int digits;
    } units[] = {{"D", 86400, 1, 0}, {"h", 3600, 1, 0},     {"m", 60, 1, 0},         {"s", 1, 1, 0},
                 {"ms", 1, 1000, 3}, {"us", 1, 1000000, 6}, {"ns", 1, 1000000000, 9}};
    for (size_t i = 0; i < SLAB_COUNT(units); i++) {
        if (strcmp(unit, units[i].name) != 0) continue;
        int64_t ticks = units[i].ticks, fraction = (count % ticks + ticks) % ticks;
        time_t seconds;
        struct tm t;
        if (!slab_mul(count / ticks - (count % ticks < 0), units[i].seconds, &seconds) ||
            !gmtime_r(&seconds, &t))
            return false;
        slab_buf_printf(out, "%04ld-%02d-%02d", t.tm_year + 1900L, t.tm_mon + 1, t.tm_mday);
        if (i > 0) slab_buf_printf(out, "T%02d:%02d:%02d", t.tm_hour, t.tm_min, t.tm_sec);
        if (fraction) slab_buf_printf(out, ".%0*" PRId64, units[i].digits, fraction);
        return true;
    }
    return false;
}

static void put_time(slab_buf *out, slab_dtype type, const void *element)
{
    int64_t count = (int64_t)slab_load_le(element, 8);
    if (count == INT64_MIN)
        slab_buf_text(out, "NaT");
    else if (type.kind == SLAB_KIND_TIMEDELTA || !put_date(out, type.unit, count))
        slab_buf_printf(out, "%" PRId64 "[%s]", count, type.unit);
}

static void put_element(slab_buf *out, slab_dtype type, const void *element, slab_text_style style)
{
    const uint8_t *bytes = element;
    const char *quote = style == SLAB_TEXT_JSON ? "\"" : "";
    switch (type.kind) {
    case SLAB_KIND_BOOL:
    case SLAB_KIND_INT:
    case SLAB_KIND_UINT: slab_json_put_integer(out, type, element); break;
    case SLAB_KIND_FLOAT: put_float(out, type.size, element, style); break;
    case SLAB_KIND_COMPLEX:
        for (size_t part = 0; part < 2; part++) {
            slab_buf_text(out, part ? "," : "[");
            put_float(out, type.size / 2, bytes + part * type.size / 2, style);
        }
        slab_buf_text(out, "]");
        break;
    case SLAB_KIND_DATETIME:
    case SLAB_KIND_TIMEDELTA:
        slab_buf_text(out, quote);
        put_time(out, type, element);
        slab_buf_text(out, quote);
        break;
    case SLAB_KIND_OPAQUE:
        slab_buf_printf(out, "%s0x", quote);
        for (uint32_t i = 0; i < type.size; i++) slab_buf_printf(out, "%02x", bytes[i]);
        slab_buf_text(out, quote);
        break;
    default: slab_json_put_string(out, type, element, quoting_of(style));
    }
}

static void put_list(slab_buf *out, const slab_attr *attr, slab_text_style style)
{
    if (attr->count != 1) slab_buf_text(out, "[");
    for (size_t i = 0; i < attr->count; i++) {
        if (i) slab_buf_text(out, ", ");
        if (attr->kind == SLAB_ATTR_STRINGS) {
            const char *text = ((const char *const *)attr->data)[i];
            slab_json_put_text(out, text, strlen(text), quoting_of(style));
        } else {
            put_element(out, attr->dtype, (const char *)attr->data + i * attr->dtype.size, style);
        }
    }
    if (attr->count != 1) slab_buf_text(out, "]");
}

static slab_status hand_over(slab_buf *out, char **text, slab_error *err)
{
    slab_buf_extend(out, 0); /* empty text needs memory too */
    slab_status rc = slab_buf_status(out, err);
    if (rc != SLAB_OK) slab_buf_release(out);
    *text = out->data;
    return rc;
}

slab_status slab_element_text(slab_dtype type, const void *element, slab_text_style style,
                              char **text, slab_error *err)
{
    if (!element || !text || !slab_dtype_valid(type))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "an element, its type and `text` are needed");
    slab_buf out = {0};
    put_element(&out, type, element, style);
    return hand_over(&out, text, err);
}

slab_status slab_attr_text(const slab_attr *attr, slab_text_style style, char **text,
                           slab_error *err)
{
    if (!attr || !text || (attr->kind == SLAB_ATTR_VALUES && !slab_dtype_valid(attr->dtype)))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "an attribute and `text` are needed");
    slab_buf out = {0};
    if (attr->kind == SLAB_ATTR_TEXT)
        slab_json_put_text(&out, attr->data, attr->count, quoting_of(style));
    else if (attr->kind == SLAB_ATTR_JSON)
        slab_json_put_json(&out, attr->data, attr->count,
                           style == SLAB_TEXT_JSON ? "\"NaN\"" : NULL, SLAB_JSON_READABLE);
    else
        put_list(&out, attr, style);
    return hand_over(&out, text, err);
}
