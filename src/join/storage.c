#include "join/storage.h"

#include "base/checked.h"
#include "cf/values.h"
#include "manifest/packing.h"
#include "manifest/part_grid.h"

static const char *const packing_names[] = {"scale_factor", "add_offset", "_Unsigned", "_FillValue",
                                            "missing_value"};

static bool same_attr(const slab_attr *a, const slab_attr *b)
{
    if (!a || !b) return a == b;
    if (a->kind != b->kind || a->count != b->count || a->kind == SLAB_ATTR_STRINGS) return false;
    bool typed = a->kind == SLAB_ATTR_VALUES;
    if (typed && !slab_dtype_equal(a->dtype, b->dtype)) return false;
    return a->count == 0 || memcmp(a->data, b->data, a->count * (typed ? a->dtype.size : 1)) == 0;
}

bool slab_stored_alike(const slab_var *a, const slab_var *b)
{
    if (!slab_dtype_equal(a->type, b->type)) return false;
    if (!a->undecodable && !b->undecodable) return slab_packing_equal(a->decode, b->decode);
    for (size_t i = 0; i < SLAB_COUNT(packing_names); i++) {
        const char *name = packing_names[i];
        if (!same_attr(slab_attrs_find(a->attrs, name), slab_attrs_find(b->attrs, name))) {
            return false;
        }
    }
    return true;
}

slab_dtype slab_decoded_type(const slab_var *var)
{
    return var->decode ? var->decode->type : var->type;
}

static slab_dtype promoted_number(const slab_promotion *all)
{
    if (all->float_size) {
        uint32_t needed = 2 * SLAB_MAX(all->signed_size, all->unsigned_size);
        return SLAB_DTYPE(FLOAT, SLAB_MAX(all->float_size, SLAB_MIN(needed, 8)));
    }
    if (!all->signed_size) {
        return all->unsigned_size ? SLAB_DTYPE(UINT, all->unsigned_size) : SLAB_DTYPE(BOOL, 1);
    }
    uint32_t size = SLAB_MAX(all->signed_size, 2 * all->unsigned_size);
    return size <= 8 ? SLAB_DTYPE(INT, size) : SLAB_DTYPE(FLOAT, 8);
}

bool slab_promotion_add(slab_promotion *promotion, slab_dtype type)
{
    slab_dtype *all = &promotion->type;
    if (all->kind == SLAB_KIND_NONE) *all = type;
    if (slab_dtype_is_number(type) && slab_dtype_is_number(*all)) {
        uint32_t *size = type.kind == SLAB_KIND_INT     ? &promotion->signed_size
                         : type.kind == SLAB_KIND_UINT  ? &promotion->unsigned_size
                         : type.kind == SLAB_KIND_FLOAT ? &promotion->float_size
                                                        : NULL;
        if (size) *size = SLAB_MAX(*size, type.size);
        *all = promoted_number(promotion);
        return true;
    }
    if (slab_dtype_is_variable(type) && slab_castable(type, *all)) *all = type;
    if (slab_dtype_is_variable(*all)) return slab_castable(*all, type);
    bool widens = type.kind == SLAB_KIND_CHARS || type.kind == SLAB_KIND_UTF32 ||
                  type.kind == SLAB_KIND_COMPLEX;
    if (!widens || type.kind != all->kind) return slab_dtype_equal(type, *all);
    all->size = SLAB_MAX(all->size, type.size);
    return true;
}

static bool is_among(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(name, names[i]) == 0) return true;
    }
    return false;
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
    slab_attr *items = slab_arena_alloc(arena, stored->attrs.count, sizeof(*items));
    if (!items) return slab_fail_memory(err);
    for (size_t i = 0; i < stored->attrs.count; i++) {
        const slab_attr *attr = &stored->attrs.items[i];
        if (is_among(attr->name, packing_names, SLAB_COUNT(packing_names))) continue;
        if (!is_among(attr->name, ranges, stale)) items[count++] = *attr;
    }
    *out = (slab_attrs){items, count};
    return SLAB_OK;
}

slab_status slab_attrs_set(slab_arena *arena, slab_attrs *attrs, slab_attr attr, slab_error *err)
{
    const slab_attr *old = slab_attrs_find(*attrs, attr.name);
    slab_attr *items = slab_arena_alloc(arena, attrs->count + 1, sizeof(*items));
    if (!items) return slab_fail_memory(err);
    for (size_t i = 0; i < attrs->count; i++) items[i] = attrs->items[i];
    items[old ? (size_t)(old - attrs->items) : attrs->count] = attr;
    *attrs = (slab_attrs){items, attrs->count + !old};
    return SLAB_OK;
}

slab_status slab_attrs_remove(slab_arena *arena, slab_attrs *attrs, const char *name,
                              slab_error *err)
{
    slab_attr *items = slab_arena_alloc(arena, attrs->count, sizeof(*items));
    if (!items) return slab_fail_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < attrs->count; i++) {
        if (strcmp(attrs->items[i].name, name) != 0) items[count++] = attrs->items[i];
    }
    *attrs = (slab_attrs){items, count};
    return SLAB_OK;
}

slab_status slab_var_inline(slab_arena *arena, slab_var *var, const slab_source *source,
                            const void *values, slab_error *err)
{
    struct {
        slab_part part;
        slab_layout layout;
        slab_entry entry;
        int64_t cell[];
    } *all = slab_arena_alloc(arena, 1, sizeof(*all) + (size_t)var->rank * sizeof(int64_t));
    if (!all) return slab_fail_memory(err);
    size_t size = (size_t)slab_var_count(var) * var->type.size;
    for (int axis = 0; axis < var->rank; axis++) all->cell[axis] = SLAB_MAX(var->shape[axis], 1);
    all->layout = (slab_layout){.rank = var->rank, .type = var->type, .cell = all->cell};
    all->entry = (slab_entry){.length = size, .target = SLAB_IN_BLOB};
    all->part = (slab_part){.source = source,
                            .layout = &all->layout,
                            .extent = var->shape,
                            .map = {.kind = SLAB_MAP_TABLE,
                                    .entries = &all->entry,
                                    .entry_count = size > 0,
                                    .blob = values,
                                    .blob_size = size}};
    var->row_axis = 0;
    slab_var_set_only_part(var, &all->part);
    return SLAB_OK;
}
