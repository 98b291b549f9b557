/* Attributes, stored in the header or densely, shown as netCDF-C shows them. */
#include "format/hdf5/object.h"

#include "base/mem.h"
#include "base/utf8.h"

#include <stdlib.h>

#define ONLY_DIMENSION "This is a netCDF dimension but not a netCDF variable."

typedef struct attribute_list {
    h5_file *file;
    uint64_t heap;
    bool tracks_order;
    const h5_attribute **items;
    size_t count;
    size_t capacity;
} attribute_list;

/* Version 1 pads each field to a multiple of 8 bytes. */
static slab_cursor take_field(slab_cursor *bytes, int version, uint64_t size)
{
    slab_cursor field = h5_slice(bytes, size);
    if (version == 1) h5_skip(bytes, -size % 8);
    return field;
}

static slab_status add_attribute(attribute_list *list, slab_cursor bytes, uint64_t order)
{
    enum { TYPE_IS_SHARED = 0x01, SPACE_IS_SHARED = 0x02 };
    h5_file *file = list->file;
    int version = h5_byte(&bytes);
    int flags = h5_byte(&bytes);
    if (version < 1 || version > 3) return h5_unknown_version(file, "attribute", version);
    if (version == 1) flags = 0;
    uint64_t name_size = slab_cursor_le(&bytes, 2);
    uint64_t type_size = slab_cursor_le(&bytes, 2);
    uint64_t space_size = slab_cursor_le(&bytes, 2);
    if (version == 3) h5_skip(&bytes, 1); /* ASCII or UTF-8 */
    slab_cursor name = take_field(&bytes, version, name_size);
    slab_cursor type = take_field(&bytes, version, type_size);
    slab_cursor space = take_field(&bytes, version, space_size);
    if (bytes.failed || !name.at || name_size < 2 || !name.at[0] || name.at[name_size - 1]) {
        return h5_malformed(file, "attribute");
    }
    if (flags & TYPE_IS_SHARED) SLAB_TRY(slab_h5_unshare(file, H5_MESSAGE_DATATYPE, &type));
    if (flags & SPACE_IS_SHARED) SLAB_TRY(slab_h5_unshare(file, H5_MESSAGE_DATASPACE, &space));

    h5_attribute *attribute;
    h5_space shape;
    SLAB_TRY(slab_h5_alloc(file, 1, sizeof *attribute, (void *)&attribute));
    SLAB_TRY(slab_h5_datatype(file, type, &attribute->type));
    SLAB_TRY(slab_h5_dataspace(file, space, &shape));
    attribute->name = (const char *)name.at;
    attribute->order = order;
    attribute->scalar = shape.rank == 0;
    attribute->count = (size_t)shape.count;
    uint64_t size;
    if (!slab_mul(attribute->count, attribute->type.stored_size, &size) ||
        !(attribute->data = slab_cursor_take(&bytes, size))) {
        return h5_malformed(file, "attribute");
    }
    SLAB_TRY(slab_h5_charge(file, name_size + size));
    SLAB_TRY(slab_grow((void *)&list->items, &list->capacity, list->count + 1, sizeof *list->items,
                       file->err));
    list->items[list->count++] = attribute;
    return SLAB_OK;
}

static slab_status visit_dense(void *arg, slab_cursor record)
{
    attribute_list *list = arg;
    slab_cursor id = h5_slice(&record, 8), bytes;
    bool shared = h5_byte(&record) & H5_MESSAGE_IS_SHARED;
    uint64_t order = slab_cursor_le(&record, 4);
    if (record.failed) return h5_malformed(list->file, "index of attributes");
    SLAB_TRY(shared ? slab_h5_shared_message(list->file, H5_MESSAGE_ATTRIBUTE, id, &bytes)
                    : slab_h5_fractal_object(list->file, list->heap, id, &bytes));
    return add_attribute(list, bytes, list->tracks_order ? order : 0);
}

static slab_status list_attributes(attribute_list *list, const h5_message *header)
{
    h5_file *file = list->file;
    const h5_message *info = slab_h5_find(header, H5_MESSAGE_ATTRIBUTE_INFO);
    if (info) {
        slab_cursor bytes = info->bytes;
        h5_skip(&bytes, 1);
        list->tracks_order = h5_byte(&bytes) & 1;
        if (list->tracks_order) h5_skip(&bytes, 2);
        list->heap = h5_address(file, &bytes);
        uint64_t names = h5_address(file, &bytes);
        if (bytes.failed) return h5_malformed(file, "index of attributes");
        if (list->heap != H5_UNDEFINED) {
            return slab_h5_btree2(file, names, H5_TREE2_ATTRIBUTE_NAMES, visit_dense, list);
        }
    }
    for (const h5_message *message = header; message; message = message->next) {
        if (message->type != H5_MESSAGE_ATTRIBUTE) continue;
        slab_cursor bytes;
        SLAB_TRY(slab_h5_message_bytes(file, message, &bytes));
        SLAB_TRY(add_attribute(list, bytes, list->tracks_order ? message->order : list->count));
    }
    return SLAB_OK;
}

static int by_creation(const void *left, const void *right)
{
    const h5_attribute *a = *(const h5_attribute *const *)left;
    const h5_attribute *b = *(const h5_attribute *const *)right;
    return a->order != b->order ? h5_order(a->order, b->order) : strcmp(a->name, b->name);
}

/* The names that netCDF-C keeps for itself. */
static bool is_hidden(const char *name)
{
    static const char *const hidden[] = {
        "CLASS",         "DIMENSION_LIST",      "NAME",          "REFERENCE_LIST",
        "_NCProperties", "_Netcdf4Coordinates", "_Netcdf4Dimid", "_nc3_strict",
        "_Codecs",       "_ARRAY_DIMENSIONS",   "_Format",       "_SuperblockVersion",
        "_IsNetcdf4",    "_nczarr_superblock",  "_nczarr_array", "_nczarr_attr",
        "_nczarr_group"};
    for (size_t i = 0; i < SLAB_COUNT(hidden); i++) {
        if (name[0] == hidden[i][0] && strcmp(name, hidden[i]) == 0) return true;
    }
    return false;
}

/* One element of an attribute of fixed or variable-length strings, up to its first NUL. */
static slab_status string_at(h5_file *file, const h5_attribute *attribute, size_t index,
                             slab_cursor *out)
{
    const uint8_t *element = attribute->data + index * attribute->type.stored_size;
    if (attribute->type.dtype.kind == SLAB_KIND_STRING) {
        return slab_h5_global_string(file, element, out);
    }
    *out = slab_cursor_over(element, strnlen((const char *)element, attribute->type.stored_size));
    return SLAB_OK;
}

static bool is_text(const h5_attribute *attribute)
{
    slab_kind kind = attribute->type.dtype.kind;
    return kind == SLAB_KIND_CHARS || kind == SLAB_KIND_STRING;
}

static slab_status starts_with(h5_file *file, const h5_attribute *attribute, const char *prefix,
                               bool *out)
{
    if (!is_text(attribute) || attribute->count != 1) return SLAB_OK;
    slab_cursor text;
    SLAB_TRY(string_at(file, attribute, 0, &text));
    const uint8_t *start = slab_cursor_take(&text, strlen(prefix));
    *out = start && memcmp(start, prefix, strlen(prefix)) == 0;
    return SLAB_OK;
}

int64_t slab_h5_attribute_id(const h5_attribute *attribute, size_t index)
{
    slab_dtype type = attribute->type.dtype;
    if (index >= attribute->count) return -1;
    if (type.kind != SLAB_KIND_INT && type.kind != SLAB_KIND_UINT) return -1;
    const uint8_t *element = attribute->data + index * type.size;
    uint64_t value = attribute->type.big_endian ? slab_load_be(element, (int)type.size)
                                                : slab_load_le(element, (int)type.size);
    return value > INT32_MAX ? -1 : (int64_t)value;
}

static slab_status note_hidden(h5_file *file, const h5_attribute *attribute, h5_attributes *out)
{
    const char *name = attribute->name;
    if (strcmp(name, "CLASS") == 0) {
        return starts_with(file, attribute, "DIMENSION_SCALE", &out->is_scale);
    }
    if (strcmp(name, "NAME") == 0) {
        return starts_with(file, attribute, ONLY_DIMENSION, &out->only_dimension);
    }
    if (strcmp(name, "_Netcdf4Dimid") == 0) out->dim_id = slab_h5_attribute_id(attribute, 0);
    if (strcmp(name, "_Netcdf4Coordinates") == 0) out->dim_ids = attribute;
    if (strcmp(name, "DIMENSION_LIST") == 0 && attribute->type.scale_list) out->scales = attribute;
    return SLAB_OK;
}

/* The show_ functions leave `data` NULL if memory runs out. */

static void show_values(const h5_attribute *attribute, slab_arena *results, slab_attr *out)
{
    const h5_type *type = &attribute->type;
    void *values = slab_arena_dup(results, attribute->data, attribute->count * type->stored_size);
    if (values) slab_h5_make_native(type, values, attribute->count);
    *out = (slab_attr){
        .kind = SLAB_ATTR_VALUES, .dtype = type->dtype, .count = attribute->count, .data = values};
}

/* Writers in C often store a NUL with their text. Like netCDF4, this drops every one. */
static void show_text(slab_cursor text, slab_arena *results, slab_attr *out)
{
    *out = (slab_attr){.kind = SLAB_ATTR_TEXT};
    out->data = slab_utf8_repair(results, text.at, slab_cursor_left(&text), true, &out->count);
}

static slab_status show_strings(h5_file *file, const h5_attribute *attribute, slab_arena *results,
                                slab_attr *out)
{
    SLAB_TRY(slab_h5_charge(file, attribute->count * 3 * sizeof(char *)));
    const char **strings =
        (const char **)slab_arena_alloc(results, attribute->count, sizeof(char *));
    *out = (slab_attr){
        .kind = SLAB_ATTR_STRINGS, .count = attribute->count, .data = (const void *)strings};
    for (size_t i = 0; strings && i < attribute->count; i++) {
        slab_cursor text;
        SLAB_TRY(string_at(file, attribute, i, &text));
        strings[i] = slab_utf8_repair(results, text.at, slab_cursor_left(&text), false, NULL);
        if (!strings[i]) return slab_fail_memory(file->err);
    }
    return SLAB_OK;
}

static slab_status show(h5_file *file, const h5_attribute *attribute, slab_arena *results,
                        slab_attr *out)
{
    /* NetCDF's array of characters is one string of fixed size, or a null space if it is empty. */
    bool chars = attribute->type.dtype.kind == SLAB_KIND_CHARS && attribute->scalar;
    slab_cursor text =
        slab_cursor_over(attribute->data, attribute->count * attribute->type.stored_size);
    if (attribute->type.exotic) {
        show_text(slab_cursor_over(attribute->type.exotic, strlen(attribute->type.exotic)), results,
                  out);
    } else if (!is_text(attribute) || (chars && strcmp(attribute->name, "_FillValue") == 0)) {
        show_values(attribute, results, out);
    } else if (chars) {
        show_text(text, results, out);
    } else if (attribute->count == 1) {
        SLAB_TRY(string_at(file, attribute, 0, &text));
        show_text(text, results, out);
    } else {
        SLAB_TRY(show_strings(file, attribute, results, out));
    }
    out->name = slab_utf8_repair(results, attribute->name, strlen(attribute->name), false, NULL);
    return out->name && out->data ? SLAB_OK : slab_fail_memory(file->err);
}

/* Leaving one of these out would pass packed numbers off as decoded. */
static bool is_packing(const char *name)
{
    return strcmp(name, "scale_factor") == 0 || strcmp(name, "add_offset") == 0;
}

static slab_status present(attribute_list *list, slab_arena *results, h5_attributes *out)
{
    size_t shown = 0;
    for (size_t i = 0; i < list->count; i++) {
        const h5_attribute *attribute = list->items[i];
        if (is_hidden(attribute->name)) {
            SLAB_TRY(note_hidden(list->file, attribute, out));
        } else if (!attribute->type.exotic || is_packing(attribute->name)) {
            list->items[shown++] = attribute;
        }
    }
    if (shown == 0) return SLAB_OK;
    qsort((void *)list->items, shown, sizeof *list->items, by_creation);
    slab_attr *items = slab_arena_alloc(results, shown, sizeof *items);
    if (!items) return slab_fail_memory(list->file->err);
    for (size_t i = 0; i < shown; i++)
        SLAB_TRY(show(list->file, list->items[i], results, &items[i]));
    out->shown = (slab_attrs){items, shown};
    return SLAB_OK;
}

slab_status slab_h5_attributes(h5_file *file, const h5_message *header, slab_arena *results,
                               h5_attributes *out)
{
    *out = (h5_attributes){.dim_id = -1};
    attribute_list list = {.file = file};
    slab_status rc = list_attributes(&list, header);
    if (rc == SLAB_OK) rc = present(&list, results, out);
    slab_free((void *)list.items);
    return rc;
}
