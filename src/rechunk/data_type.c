#include "rechunk/data_type.h"

#include "base/checked.h"
#include "base/dtype.h"
#include "base/json_read.h"
#include "format/zarr/array.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void put_sized_type(slab_buf *out, const char *name, slab_dtype type)
{
    slab_buf_printf(out, "{\"name\": \"%s\", \"configuration\": {\"length_bytes\": %u}}", name,
                    type.size);
}

static void put_type_v3(slab_buf *out, slab_dtype type)
{
    char *unit;
    long scale = strtol(type.unit, &unit, 10);
    switch (type.kind) {
    case SLAB_KIND_BOOL: slab_buf_text(out, "\"bool\""); break;
    case SLAB_KIND_INT: slab_buf_printf(out, "\"int%u\"", 8 * type.size); break;
    case SLAB_KIND_UINT: slab_buf_printf(out, "\"uint%u\"", 8 * type.size); break;
    case SLAB_KIND_FLOAT: slab_buf_printf(out, "\"float%u\"", 8 * type.size); break;
    case SLAB_KIND_COMPLEX: slab_buf_printf(out, "\"complex%u\"", 8 * type.size); break;
    case SLAB_KIND_STRING: slab_buf_text(out, "\"string\""); break;
    case SLAB_KIND_BLOB: slab_buf_text(out, "\"variable_length_bytes\""); break;
    case SLAB_KIND_CHARS: put_sized_type(out, "null_terminated_bytes", type); break;
    case SLAB_KIND_UTF32: put_sized_type(out, "fixed_length_utf32", type); break;
    case SLAB_KIND_DATETIME:
    case SLAB_KIND_TIMEDELTA:
        slab_buf_printf(out,
                        "{\"name\": \"numpy.%s64\", \"configuration\": {\"unit\": \"%s\", "
                        "\"scale_factor\": %ld}}",
                        type.kind == SLAB_KIND_DATETIME ? "datetime" : "timedelta",
                        *unit ? unit : "generic", SLAB_MAX(scale, 1));
        break;
    default: put_sized_type(out, "raw_bytes", type);
    }
}

static void put_type(slab_buf *out, slab_stored_type stored, int zarr_format)
{
    if (zarr_format == 3) {
        put_type_v3(out, stored.type);
        return;
    }
    char name[32];
    slab_dtype_name(stored.type, name);
    bool ordered = !slab_dtype_is_variable(stored.type) && slab_dtype_word(stored.type) > 1;
    slab_buf_printf(out, "\"%c%s\"", !ordered ? '|' : stored.big_endian ? '>' : '<', name);
}

static bool put_record(slab_buf *out, slab_json_token record, int zarr_format, int64_t *size);

static bool put_field_type(slab_buf *out, slab_json_token type, int zarr_format, int64_t *size)
{
    if (slab_json_token_type(type) == '{') return put_record(out, type, zarr_format, size);
    slab_stored_type stored = {0};
    if (!slab_zarr_numpy_type(slab_json_token_word(type).text, &stored)) return false;
    *size = stored.type.size;
    put_type(out, stored, zarr_format);
    return zarr_format == 2 || !stored.big_endian || slab_dtype_word(stored.type) == 1;
}

/* Zarr's fields follow each other, so bytes between them become one too. */
static bool put_padding(slab_buf *out, int64_t from, int64_t to, int zarr_format)
{
    if (to <= from || to - from > SLAB_MAX_ITEM_SIZE) return to == from;
    slab_buf_printf(out, "%s[\"_padding_%" PRId64 "\", ", from ? ", " : "", from);
    put_type(out, (slab_stored_type){SLAB_DTYPE(OPAQUE, (uint32_t)(to - from)), false},
             zarr_format);
    slab_buf_text(out, "]");
    return true;
}

/* `field` is a name, a type, an offset and a shape. */
static bool put_field(slab_buf *out, slab_json_token field, int zarr_format, int64_t *end)
{
    slab_json_token parts[4] = {0};
    for (slab_json_items items = slab_json_token_items(field);
         items.count < 4 && slab_json_items_next(&items);)
        parts[items.count - 1] = items.value;
    int64_t offset, size, length;
    if (slab_json_token_type(parts[0]) != '"' || !slab_json_token_int(parts[2], &offset) ||
        !put_padding(out, *end, offset, zarr_format))
        return false;
    slab_buf_printf(out, "%s[%.*s, ", offset ? ", " : "", (int)parts[0].size, parts[0].data);
    if (!put_field_type(out, parts[1], zarr_format, &size)) return false;
    slab_json_items shape = slab_json_token_items(parts[3]);
    while (slab_json_items_next(&shape))
        if (zarr_format == 3 || !slab_json_token_int(shape.value, &length) ||
            !slab_mul(size, length, &size))
            return false;
    if (shape.count) slab_buf_printf(out, ", %.*s", (int)parts[3].size, parts[3].data);
    slab_buf_text(out, "]");
    *end = offset + SLAB_MIN(size, SLAB_MAX_ITEM_SIZE);
    return size > 0;
}

static bool put_record(slab_buf *out, slab_json_token record, int zarr_format, int64_t *size)
{
    int64_t end = 0;
    slab_buf_text(out, zarr_format == 2
                           ? "["
                           : "{\"name\": \"structured\", \"configuration\": {\"fields\": [");
    for (slab_json_items fields = slab_json_token_items(slab_json_token_get(record, "fields"));
         slab_json_items_next(&fields);)
        if (!put_field(out, fields.value, zarr_format, &end)) return false;
    if (!slab_json_token_int(slab_json_token_get(record, "size"), size) ||
        !put_padding(out, end, *size, zarr_format))
        return false;
    slab_buf_text(out, zarr_format == 2 ? "]" : "]}}");
    return true;
}

bool slab_zarr_put_type(slab_buf *out, slab_dtype type, const char *fields, int zarr_format)
{
    slab_json_token record;
    int64_t size;
    if (fields && type.kind == SLAB_KIND_OPAQUE)
        return slab_json_token_parse(fields, strlen(fields), &record, NULL) == SLAB_OK &&
               put_record(out, record, zarr_format, &size) && size == type.size;
    put_type(out, (slab_stored_type){type, false}, zarr_format);
    return true;
}

slab_status slab_zarr_check_type(const slab_var *var, int zarr_format, slab_error *err)
{
    slab_buf text = {0};
    bool expressed = slab_zarr_put_type(&text, var->type, var->storage.fields, zarr_format);
    slab_buf_release(&text);
    if (expressed) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                     "Zarr %d cannot describe the records of '%s', whose fields are %s; %s",
                     zarr_format, var->name,
                     zarr_format == 2 ? "out of order" : "big-endian, arrays or out of order",
                     zarr_format == 2 ? "leave it out with drop_variables"
                                      : "try zarr_format 2, or leave it out with drop_variables");
}
