/* Attributes and dimension names, as xarray reads them. */
#include "base/checked.h"
#include "base/utf8.h"
#include "format/zarr/array.h"

#include <math.h>
#include <strings.h>

#define DIMENSIONS "_ARRAY_DIMENSIONS"
#define FILL_VALUE "_FillValue"

/* A string's characters, or any other value's JSON. */
static char *text_of(slab_arena *arena, slab_json_token token, bool drop_nuls, size_t *length)
{
    slab_buf buf = {0};
    if (slab_json_token_type(token) == '"')
        slab_json_token_unquote(token, &buf);
    else
        slab_json_token_compact(token, &buf);
    char *text = buf.failed ? NULL : slab_utf8_repair(arena, buf.data, buf.size, drop_nuls, length);
    slab_buf_release(&buf);
    return text;
}

typedef struct attr_list {
    slab_attr *items; /* with room for one more */
    size_t count;
} attr_list;

static slab_status read_attrs(slab_arena *arena, slab_json_token object, bool hide_dimensions,
                              attr_list *list, slab_error *err)
{
    if (slab_json_token_type(object) && slab_json_token_type(object) != '{')
        return slab_fail(err, SLAB_ERR_FORMAT, "attributes must be an object, not %s",
                         slab_json_token_show(object).text);
    *list = (attr_list){
        slab_arena_alloc(arena, slab_json_token_count(object) + 1, sizeof(slab_attr)), 0};
    if (!list->items) return slab_fail_memory(err);
    slab_dict places = {0}; /* a repeated name keeps its first place and takes its last value */
    slab_status rc = SLAB_OK;
    for (slab_json_items items = slab_json_token_items(object);
         rc == SLAB_OK && slab_json_items_next(&items);) {
        size_t length = 0;
        slab_attr attr = {.name = text_of(arena, items.name, true, &length)};
        attr.kind = slab_json_token_type(items.value) == '"' ? SLAB_ATTR_TEXT : SLAB_ATTR_JSON;
        attr.data = text_of(arena, items.value, false, &attr.count);
        if (!attr.name || !attr.data) {
            rc = slab_fail_memory(err);
            break;
        }
        if (strncasecmp(attr.name, "_nczarr", 7) == 0 || strcmp(attr.name, "_NCProperties") == 0 ||
            (hide_dimensions && strcmp(attr.name, DIMENSIONS) == 0))
            continue;
        uint64_t place;
        if (!slab_dict_get(&places, attr.name, length, &place))
            rc = slab_dict_put(&places, attr.name, length, place = list->count++, err);
        list->items[place] = attr;
    }
    slab_dict_release(&places);
    return rc;
}

slab_status slab_zarr_group_attrs(slab_arena *arena, slab_json_token object, slab_attrs *out,
                                  slab_error *err)
{
    attr_list list;
    SLAB_TRY(read_attrs(arena, object, false, &list, err));
    *out = (slab_attrs){list.items, list.count};
    return SLAB_OK;
}

/* Takes the names if they fit the array. NCZarr's are paths. */
static slab_status read_dims(slab_zarr_array *array, slab_json_token list, bool paths,
                             slab_error *err)
{
    slab_var *var = &array->var;
    if (var->dims || slab_json_token_type(list) != '[') return SLAB_OK;
    size_t count = 0, named = 0;
    for (slab_json_items items = slab_json_token_items(list); slab_json_items_next(&items);
         count++) {
        if (slab_json_token_type(items.value) == '"')
            named++;
        else if (slab_json_token_type(items.value))
            return SLAB_OK;
    }
    /* NCZarr stores a scalar with shape [1], whose one chunk has the key of a scalar's. */
    if (count == 0 && array->version == 2 && var->rank == 1 && var->shape[0] == 1 &&
        array->layout->cell[0] == 1)
        var->rank = array->layout->rank = 0;
    if (count != (size_t)var->rank || (count && !named)) return SLAB_OK;
    const char **dims = slab_arena_alloc(array->arena, count, sizeof *dims);
    if (!dims) return slab_fail_memory(err);
    for (slab_json_items items = slab_json_token_items(list); slab_json_items_next(&items);) {
        size_t axis = items.count - 1;
        const char *name = slab_json_token_type(items.value)
                               ? text_of(array->arena, items.value, true, NULL)
                               : slab_arena_sprintf(array->arena, "dim_%zu", axis);
        if (!name) return slab_fail_memory(err);
        dims[axis] = paths && strrchr(name, '/') ? strrchr(name, '/') + 1 : name;
    }
    var->dims = dims;
    return SLAB_OK;
}

static slab_status find_dims(slab_zarr_array *array, slab_json_token attrs, slab_error *err)
{
    slab_json_token names = slab_zarr_member(array, "dimension_names");
    if (array->version == 3 && slab_json_token_type(names)) {
        if (slab_json_token_type(names) != '[' ||
            slab_json_token_count(names) != (size_t)array->var.rank)
            return slab_fail(err, SLAB_ERR_FORMAT,
                             "dimension_names must list a name for each axis, not %s",
                             slab_json_token_show(names).text);
        SLAB_TRY(read_dims(array, names, false, err));
    }
    if (array->var.dims) return SLAB_OK;
    SLAB_TRY(read_dims(array, slab_json_token_get(attrs, DIMENSIONS), false, err));
    /* NCZarr has changed both the spelling and the place. */
    for (int i = 0; i < 4 && !array->var.dims; i++) {
        const char *key = i & 1 ? "_NCZARR_ARRAY" : "_nczarr_array";
        slab_json_token holder =
            i & 2 ? slab_zarr_member(array, key) : slab_json_token_get(attrs, key);
        SLAB_TRY(read_dims(array, slab_json_token_get(holder, "dimension_references"), true, err));
        SLAB_TRY(read_dims(array, slab_json_token_get(holder, "dimrefs"), true, err));
    }
    return array->var.rank ? SLAB_OK : read_dims(array, (slab_json_token){"[]", 2}, false, err);
}

/* In version 3 xarray writes a float as the base64 of a double, whatever the array's size. */
static slab_status read_packed_float(slab_json_token token, uint32_t size, void *out, bool *valid,
                                     slab_error *err)
{
    slab_json_word word = slab_json_token_word(token);
    slab_buf bytes = {0};
    double value;
    *valid = slab_buf_unbase64(&bytes, word.text, strlen(word.text)) && bytes.size == sizeof value;
    if (*valid) {
        memcpy(&value, bytes.data, sizeof value);
        slab_zarr_store_float(value, size, out);
    }
    slab_status rc = slab_buf_status(&bytes, err);
    slab_buf_release(&bytes);
    return rc;
}

/* Gives a stored _FillValue the array's type, if it is a value of it. */
static slab_status type_fill(slab_zarr_array *array, slab_json_token token, slab_attr *attr,
                             slab_error *err)
{
    slab_dtype type = array->var.type;
    if (type.kind == SLAB_KIND_CHARS && attr->kind == SLAB_ATTR_TEXT) {
        slab_layout layout = {.type = type};
        slab_zarr_array as_fill = {array->arena, .fill = token, .plain_fill = array->plain_fill,
                                   .layout = &layout};
        slab_status rc = slab_zarr_fill(&as_fill, err);
        if (rc == SLAB_OK && layout.fill)
            *attr = (slab_attr){attr->name, SLAB_ATTR_VALUES, type, false, 1, layout.fill};
        return rc == SLAB_ERR_FORMAT ? SLAB_OK : rc;
    }
    uint8_t *value = slab_arena_alloc(array->arena, 2, sizeof(double));
    if (!value) return slab_fail_memory(err);
    bool valid = slab_zarr_number(token, type, value);
    if (!valid && type.kind == SLAB_KIND_FLOAT) {
        SLAB_TRY(read_packed_float(token, type.size, value, &valid, err));
    } else if (!valid && type.kind == SLAB_KIND_COMPLEX && slab_json_token_count(token) == 2) {
        uint32_t half = type.size / 2;
        valid = true;
        for (slab_json_items parts = slab_json_token_items(token);
             valid && slab_json_items_next(&parts);)
            SLAB_TRY(read_packed_float(parts.value, half, value + (parts.count - 1) * half, &valid,
                                       err));
    }
    if (valid) *attr = (slab_attr){attr->name, SLAB_ATTR_VALUES, type, false, 1, value};
    return SLAB_OK;
}

/* Version 2's fill_value is the _FillValue, whatever the attributes say. */
static slab_status imply_fill(slab_zarr_array *array, slab_attr *attr, slab_error *err)
{
    const slab_layout *layout = array->layout;
    if (layout->type.kind == SLAB_KIND_STRING || layout->type.kind == SLAB_KIND_UTF32) {
        attr->kind = SLAB_ATTR_TEXT;
        attr->data = layout->fill ? text_of(array->arena, array->fill, false, &attr->count) : "";
        if (!layout->fill) attr->count = 0;
    } else {
        attr->kind = SLAB_ATTR_VALUES;
        attr->dtype = layout->type;
        attr->count = 1;
        attr->data = layout->fill;
        if (!attr->data) attr->data = slab_arena_alloc(array->arena, 1, layout->type.size);
    }
    return attr->data ? SLAB_OK : slab_fail_memory(err);
}

slab_status slab_zarr_array_attrs(slab_zarr_array *array, slab_json_token object, slab_error *err)
{
    SLAB_TRY(find_dims(array, object, err));
    attr_list list;
    SLAB_TRY(read_attrs(array->arena, object, array->var.dims, &list, err));
    slab_attr *fill = list.items;
    while (fill < list.items + list.count && strcmp(fill->name, FILL_VALUE) != 0) fill++;
    slab_kind kind = array->var.type.kind;
    if (array->version == 2 && slab_json_token_type(array->fill) && kind != SLAB_KIND_OPAQUE &&
        kind != SLAB_KIND_BLOB && (array->layout->fill || !array->layout->unreadable)) {
        if (!fill->name) list.items[list.count++] = (slab_attr){FILL_VALUE, .implied = true};
        SLAB_TRY(imply_fill(array, fill, err));
    } else if (fill->name) {
        SLAB_TRY(type_fill(array, slab_json_token_get(object, FILL_VALUE), fill, err));
    }
    array->var.attrs = (slab_attrs){list.items, list.count};
    return SLAB_OK;
}
