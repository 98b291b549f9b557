/* Structured data types: a list of fields in version 2, and "struct" in version 3. */
#include "format/zarr/array.h"

#include "base/checked.h"
#include "base/json_write.h"

#include <inttypes.h>
#include <string.h>

typedef struct record_reader {
    slab_buf json;
    slab_buf fill; /* in version 3, if that is given field by field */
} record_reader;

static bool put_record(record_reader *self, slab_json_token type, slab_json_token fill,
                       int64_t *size);

bool slab_zarr_is_record(slab_json_token type)
{
    slab_json_token name = slab_json_token_get(type, "name");
    return slab_json_token_type(type) == '[' || slab_json_token_is(name, "struct") ||
           slab_json_token_is(name, "structured");
}

static bool put_type(record_reader *self, slab_json_token type, slab_json_token fill, int64_t *size)
{
    if (slab_zarr_is_record(type)) return put_record(self, type, fill, size);
    slab_stored_type stored = {0};
    if (!(slab_zarr_numpy_type(slab_json_token_word(type).text, &stored) ||
          slab_zarr_v3_type(type, &stored)) ||
        slab_dtype_is_variable(stored.type))
        return false;
    slab_json_put_dtype(&self->json, stored.type, stored.big_endian);
    *size = stored.type.size;
    return !fill.data || (self->fill.size + stored.type.size <= SLAB_MAX_ITEM_SIZE &&
                          slab_zarr_read_element(fill, stored.type, &self->fill));
}

static bool put_field(record_reader *self, slab_json_token field, slab_json_token fills,
                      int64_t *offset)
{
    slab_json_token parts[3] = {slab_json_token_get(field, "name"),
                                slab_json_token_get(field, "data_type")};
    slab_json_items items = slab_json_token_items(field);
    while (!items.named && items.count < 3 && slab_json_items_next(&items))
        parts[items.count - 1] = items.value;
    slab_json_token fill = slab_json_token_get(fills, slab_json_token_word(parts[0]).text);
    if (slab_json_token_type(parts[0]) != '"' || (slab_json_token_type(fills) == '{' && !fill.data))
        return false;
    int64_t size, length;
    slab_buf_printf(&self->json, "[%.*s,", (int)parts[0].size, parts[0].data);
    if (!put_type(self, parts[1], fill, &size)) return false;
    slab_buf_printf(&self->json, ",%" PRId64 ",[", *offset);
    for (items = slab_json_token_items(parts[2]); slab_json_items_next(&items);) {
        if (!slab_json_token_int(items.value, &length) || length < 1 ||
            !slab_mul(size, length, &size) || size > SLAB_MAX_ITEM_SIZE)
            return false;
        slab_buf_printf(&self->json, "%s%" PRId64, items.count > 1 ? "," : "", length);
    }
    slab_buf_text(&self->json, "]]");
    *offset += size;
    return *offset <= SLAB_MAX_ITEM_SIZE;
}

static bool put_record(record_reader *self, slab_json_token type, slab_json_token fill,
                       int64_t *size)
{
    if (slab_json_token_type(type) != '[')
        type = slab_json_token_get(slab_json_token_get(type, "configuration"), "fields");
    *size = 0;
    slab_buf_text(&self->json, "{\"fields\":[");
    for (slab_json_items items = slab_json_token_items(type); slab_json_items_next(&items);) {
        if (items.count > 1) slab_buf_text(&self->json, ",");
        if (items.count > SLAB_MAX_FIELDS || !put_field(self, items.value, fill, size))
            return false;
    }
    slab_buf_printf(&self->json, "],\"size\":%" PRId64 "}", *size);
    return *size > 0;
}

slab_status slab_zarr_record(slab_zarr_array *array, slab_json_token type, slab_error *err)
{
    record_reader self = {0};
    int64_t size;
    bool by_fields = slab_json_token_type(array->fill) == '{';
    slab_status rc = SLAB_OK;
    if (!put_record(&self, type, array->fill, &size) ||
        (by_fields && !self.fill.failed && self.fill.size != (size_t)size)) {
        rc = slab_fail(err, SLAB_ERR_UNSUPPORTED, "the structured data type %s is not supported",
                       slab_json_token_show(type).text);
    } else if (self.json.failed || self.fill.failed ||
               !(array->var.storage.fields = slab_arena_strdup(array->arena, self.json.data)) ||
               (by_fields && !(array->layout->fill =
                                   slab_arena_dup(array->arena, self.fill.data, self.fill.size)))) {
        rc = slab_fail_memory(err);
    } else {
        array->layout->type = SLAB_DTYPE(OPAQUE, (uint32_t)size);
    }
    slab_buf_release(&self.json);
    slab_buf_release(&self.fill);
    return rc;
}
