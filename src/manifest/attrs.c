#include "manifest/attrs.h"

#include "base/checked.h"
#include "base/words.h"
#include "manifest/numbers.h"
#include "manifest/packing.h"

static const char *const packing_names[] = {"scale_factor", "add_offset", "_Unsigned", "_FillValue",
                                            "missing_value"};

static bool same_numbers(const slab_attr *a, const slab_attr *b)
{
    slab_attr_numbers x = slab_attr_numbers_of(a), y = slab_attr_numbers_of(b);
    return !x.other && !y.other && x.count == y.count && x.count <= SLAB_MAX_MASKS &&
           memcmp(x.values, y.values, x.count * sizeof(double)) == 0;
}

bool slab_attr_equal(const slab_attr *a, const slab_attr *b)
{
    if (!a || !b) return a == b;
    bool typed = a->kind == SLAB_ATTR_VALUES;
    if (a->kind != b->kind || a->count != b->count ||
        (typed && !slab_dtype_equal(a->dtype, b->dtype)))
        return same_numbers(a, b);
    if (a->kind != SLAB_ATTR_STRINGS)
        return a->count == 0 ||
               memcmp(a->data, b->data, a->count * (typed ? a->dtype.size : 1)) == 0;
    for (size_t i = 0; i < a->count; i++)
        if (strcmp(((const char *const *)a->data)[i], ((const char *const *)b->data)[i]) != 0)
            return false;
    return true;
}

bool slab_same_fields(const slab_var *a, const slab_var *b)
{
    const char *left = a->storage.fields, *right = b->storage.fields;
    return left && right ? strcmp(left, right) == 0 : left == right;
}

bool slab_stored_alike(const slab_var *a, const slab_var *b)
{
    if (!slab_dtype_equal(a->type, b->type) || !slab_same_fields(a, b)) return false;
    if (!a->undecodable && !b->undecodable) return slab_packing_equal(a->decode, b->decode);
    for (size_t i = 0; i < SLAB_COUNT(packing_names); i++) {
        const char *name = packing_names[i];
        if (!slab_attr_equal(slab_attrs_find(a->attrs, name), slab_attrs_find(b->attrs, name))) {
            return false;
        }
    }
    return true;
}

slab_status slab_attrs_decoded(slab_arena *arena, const slab_var *stored, bool rebased,
                               slab_attrs *out, slab_error *err)
{
    /* The CF conventions give the valid range in stored values, and the actual one decoded. */
    static const char *const ranges[] = {"valid_range", "valid_min", "valid_max", "actual_range"};
    const slab_unpack *unpack = stored->decode;
    bool moved = unpack && (unpack->scaled || unpack->shifted || unpack->rebased ||
                            unpack->view != SLAB_KIND_NONE);
    size_t stale = rebased ? 4 : moved ? 3 : 0, count = 0;
    slab_attr *items = slab_arena_alloc(arena, stored->attrs.count, sizeof *items);
    if (!items) return slab_fail_memory(err);
    for (size_t i = 0; i < stored->attrs.count; i++) {
        const slab_attr *attr = &stored->attrs.items[i];
        if (slab_word_in_list(attr->name, packing_names, SLAB_COUNT(packing_names))) continue;
        if (!slab_word_in_list(attr->name, ranges, stale)) items[count++] = *attr;
    }
    *out = (slab_attrs){items, count};
    return SLAB_OK;
}

slab_status slab_attrs_set(slab_arena *arena, slab_attrs *attrs, slab_attr attr, slab_error *err)
{
    const slab_attr *old = slab_attrs_find(*attrs, attr.name);
    slab_attr *items = slab_arena_alloc(arena, attrs->count + 1, sizeof *items);
    if (!items) return slab_fail_memory(err);
    for (size_t i = 0; i < attrs->count; i++) items[i] = attrs->items[i];
    items[old ? (size_t)(old - attrs->items) : attrs->count] = attr;
    *attrs = (slab_attrs){items, attrs->count + !old};
    return SLAB_OK;
}

slab_status slab_attrs_remove(slab_arena *arena, slab_attrs *attrs, const char *name,
                              slab_error *err)
{
    slab_attr *items = slab_arena_alloc(arena, attrs->count, sizeof *items);
    if (!items) return slab_fail_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < attrs->count; i++) {
        if (strcmp(attrs->items[i].name, name) != 0) items[count++] = attrs->items[i];
    }
    *attrs = (slab_attrs){items, count};
    return SLAB_OK;
}

bool slab_attr_is_packing(const char *name)
{
    return slab_word_in_list(name, packing_names, SLAB_COUNT(packing_names));
}

slab_attr slab_attr_of_text(const char *name, const char *text)
{
    return (slab_attr){.name = name, .kind = SLAB_ATTR_TEXT, .count = strlen(text), .data = text};
}

static slab_status copy_data(slab_arena *arena, slab_attr *attr, slab_error *err)
{
    bool values = attr->kind == SLAB_ATTR_VALUES, texts = attr->kind == SLAB_ATTR_STRINGS;
    size_t size;
    if ((unsigned)attr->kind > SLAB_ATTR_JSON || (attr->count && !attr->data) ||
        (values && !slab_dtype_valid(attr->dtype)) ||
        !slab_mul(attr->count,
                  values  ? attr->dtype.size
                  : texts ? sizeof(char *)
                          : 1,
                  &size))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "attribute '%s' is invalid", attr->name);
    void *data = slab_arena_dup(arena, size ? attr->data : "", size);
    bool copied = data != NULL;
    for (size_t i = 0; copied && texts && i < attr->count; i++) {
        const char **text = (const char **)data + i;
        copied = (*text = slab_arena_strdup(arena, *text ? *text : "")) != NULL;
    }
    for (size_t i = 0; copied && values && slab_dtype_is_variable(attr->dtype) && i < attr->count;
         i++) {
        slab_string *string = (slab_string *)data + i;
        string->data = slab_arena_dup(arena, string->size ? string->data : "", string->size);
        copied = string->data != NULL;
    }
    attr->data = data;
    return copied ? SLAB_OK : slab_fail_memory(err);
}

slab_status slab_attrs_copy(slab_arena *arena, slab_attrs *attrs, slab_error *err)
{
    slab_attr *items = slab_arena_alloc(arena, attrs->count, sizeof *items);
    if (!items) return slab_fail_memory(err);
    for (size_t i = 0; i < attrs->count; i++) {
        if (!attrs->items || !attrs->items[i].name)
            return slab_fail(err, SLAB_ERR_ARGUMENT, "an attribute has no name");
        items[i] = attrs->items[i];
        if (!(items[i].name = slab_arena_strdup(arena, items[i].name)))
            return slab_fail_memory(err);
        SLAB_TRY(copy_data(arena, &items[i], err));
    }
    attrs->items = items;
    return SLAB_OK;
}
