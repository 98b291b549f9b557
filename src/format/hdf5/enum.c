/* The members of enumerations. NetCDF gives a variable a copy of its type, so the type's name is
 * that of the first committed type with the same members. */
#include "format/hdf5/object.h"

#include "base/utf8.h"

static void add_quoted(slab_buf *json, const char *text)
{
    slab_buf_text(json, "\"");
    for (; *text; text++) {
        if ((uint8_t)*text < ' ' || *text == '"' || *text == '\\') {
            slab_buf_printf(json, "\\u%04x", *text);
        } else {
            slab_buf_add(json, text, 1);
        }
    }
    slab_buf_text(json, "\"");
}

static const char *take_name(const h5_type *type, slab_cursor *names)
{
    size_t size = strnlen((const char *)names->at, slab_cursor_left(names)) + 1;
    return (const char *)slab_cursor_take(names,
                                          type->padded_names ? slab_round_up(size, 8) : size);
}

/* All the names come first, and then all the values. */
static bool add_members(slab_buf *json, const h5_type *type)
{
    slab_cursor names = type->members, values = type->members;
    for (unsigned i = 0; i < type->member_count && !values.failed; i++) take_name(type, &values);
    int size = (int)type->stored_size, unused = 64 - 8 * SLAB_MAX(size, 1);
    for (unsigned i = 0; i < type->member_count; i++) {
        uint64_t value =
            type->big_endian ? slab_cursor_be(&values, size) : slab_cursor_le(&values, size);
        const char *name = take_name(type, &names);
        if (!name || values.failed) return false;
        slab_buf_text(json, i ? ", " : "{");
        add_quoted(json, name);
        if (type->dtype.kind == SLAB_KIND_INT) {
            slab_buf_printf(json, ": %lld", (long long)(value << unused) >> unused);
        } else {
            slab_buf_printf(json, ": %llu", (unsigned long long)value);
        }
    }
    slab_buf_text(json, "}");
    return true;
}

slab_status slab_h5_enum_members(h5_file *file, const h5_type *type, const char **out)
{
    if (type->member_count == 0) return SLAB_OK;
    slab_buf json = {0};
    slab_status rc = add_members(&json, type) ? slab_buf_status(&json, file->err)
                                              : h5_malformed(file, "enumeration");
    if (rc == SLAB_OK) rc = slab_h5_charge(file, 2 * json.size);
    if (rc == SLAB_OK && !(*out = slab_arena_dup(&file->scratch, json.data, json.size))) {
        rc = slab_fail_memory(file->err);
    }
    slab_buf_release(&json);
    return rc;
}

slab_status slab_h5_name_enum(h5_file *file, const char *members, const char *name)
{
    SLAB_TRY(slab_h5_charge(file, strlen(members)));
    slab_hash key = slab_hash_of(members, strlen(members));
    if (slab_h5_recall(file, H5_MEMO_ENUM, key.low, key.high)) return SLAB_OK;
    return slab_h5_remember(file, H5_MEMO_ENUM, key.low, key.high, name);
}

slab_status slab_h5_add_enum_attribute(h5_file *file, const char *members, slab_arena *results,
                                       slab_attrs *attrs)
{
    if (slab_attrs_find(*attrs, "_Enum")) return SLAB_OK;
    slab_hash key = slab_hash_of(members, strlen(members));
    const char *name = slab_h5_recall(file, H5_MEMO_ENUM, key.low, key.high);
    slab_buf json = {0};
    slab_buf_text(&json, "{\"name\": ");
    add_quoted(&json, name ? name : "");
    slab_buf_printf(&json, ", \"members\": %s}", members);
    slab_attr added = {.name = "_Enum", .kind = SLAB_ATTR_JSON, .implied = true};
    if (!json.failed)
        added.data = slab_utf8_repair(results, json.data, json.size, false, &added.count);
    slab_buf_release(&json);

    slab_attr *items = slab_arena_alloc(results, attrs->count + 1, sizeof *items);
    if (!items || !added.data) return slab_fail_memory(file->err);
    for (size_t i = 0; i < attrs->count; i++) items[i] = attrs->items[i];
    items[attrs->count] = added;
    *attrs = (slab_attrs){items, attrs->count + 1};
    return slab_h5_charge(file, added.count);
}
