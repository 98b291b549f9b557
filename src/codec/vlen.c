#include "codec/vlen.h"

#include "base/bytes.h"
#include "base/json.h"
#include "base/mem.h"
#include "base/utf8.h"

bool slab_string_make(slab_string *out, const uint8_t *element, slab_dtype type)
{
    if (slab_dtype_is_variable(type)) {
        memcpy(out, element, sizeof *out);
        out->data = slab_memdup(out->data, out->size);
        return out->data != NULL;
    }
    size_t word = slab_dtype_word(type), size = type.size;
    while (size && slab_load_le(element + size - word, (int)word) == 0) size -= word;
    *out = (slab_string){slab_memdup(element, size), size};
    if (!out->data || word == 1) return out->data != NULL;
    out->size = 0;
    for (size_t at = 0; at < size; at += 4)
        out->size +=
            slab_utf8_encode((uint32_t)slab_load_le(element + at, 4), out->data + out->size);
    out->data[out->size] = '\0';
    return true;
}

slab_status slab_strings_put_counted(slab_buf *out, const slab_string *strings, size_t count,
                                     slab_error *err)
{
    bool fits = count <= UINT32_MAX;
    slab_buf_le(out, count, 4);
    for (size_t i = 0; fits && i < count; i++) {
        fits = strings[i].size <= UINT32_MAX;
        slab_buf_le(out, strings[i].size, 4);
        if (fits) slab_buf_add(out, strings[i].data, strings[i].size);
    }
    if (!fits) return slab_fail(err, SLAB_ERR_UNSUPPORTED, "a string is too long for Zarr");
    return slab_buf_status(out, err);
}

slab_status slab_strings_counted(char *data, size_t size, size_t count, slab_string *out,
                                 slab_error *err)
{
    slab_cursor cursor = slab_cursor_over(data, size);
    size_t declared = slab_cursor_le(&cursor, 4);
    if (!cursor.failed && declared != count)
        return slab_fail(err, SLAB_ERR_FORMAT, "it holds %zu strings instead of %zu", declared,
                         count);
    for (size_t i = 0; i < count && !cursor.failed; i++) {
        size_t length = slab_cursor_le(&cursor, 4);
        out[i] = (slab_string){(char *)slab_cursor_take(&cursor, length), length};
    }
    if (cursor.failed || slab_cursor_left(&cursor))
        return slab_fail(err, SLAB_ERR_FORMAT, "its strings are truncated or corrupt");
    return SLAB_OK;
}

typedef struct flattening {
    slab_arena *arena;
    slab_string *out;
    size_t left;
} flattening;

static slab_status flatten(flattening *into, json_object *value, slab_error *err)
{
    if (json_object_is_type(value, json_type_array)) {
        for (size_t i = 0; i < json_object_array_length(value); i++)
            SLAB_TRY(flatten(into, json_object_array_get_idx(value, i), err));
        return SLAB_OK;
    }
    const char *text = slab_json_string(value);
    if (value && !text) return slab_fail(err, SLAB_ERR_UNSUPPORTED, "an element is not a string");
    if (into->left == 0) return slab_fail(err, SLAB_ERR_FORMAT, "it holds too many strings");
    size_t size = text ? (size_t)json_object_get_string_len(value) : 0;
    *into->out = (slab_string){slab_arena_dup(into->arena, text, size), size};
    into->left--;
    return (into->out++)->data ? SLAB_OK : slab_fail_memory(err);
}

slab_status slab_strings_json(const char *data, size_t size, size_t count, slab_arena *arena,
                              slab_string *out, slab_error *err)
{
    json_object *list;
    SLAB_TRY(slab_json_parse(data, size, &list, err));
    size_t length = json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
    flattening into = {arena, out, count};
    slab_status rc = SLAB_OK;
    for (size_t i = 0; i + 2 < length && rc == SLAB_OK; i++)
        rc = flatten(&into, json_object_array_get_idx(list, i), err);
    json_object_put(list);
    if (rc == SLAB_OK && into.left)
        return slab_fail(err, SLAB_ERR_FORMAT, "it holds too few strings");
    return rc;
}
