#include "select/shift.h"

#include "cf/links.h"
#include "manifest/attrs.h"
#include "manifest/inline.h"

#include <math.h>

static void holds_longitudes(const slab_manifest *manifest, const slab_var *longitude,
                             const slab_var *var, bool *out)
{
    *out = var == longitude;
    slab_cf_links links = slab_cf_links_of(longitude->attrs, SLAB_CF_LINK_BOUNDS);
    while (!*out && slab_dtype_is_number(var->type) && slab_cf_links_next(&links)) {
        const slab_var *bounds =
            slab_cf_link_find(manifest, longitude->name, links.name, links.size);
        *out = bounds == var;
    }
}

/* The decoded type, unless that cannot hold longitudes of both signs. */
static slab_dtype shifted_type(const slab_var *var)
{
    slab_dtype type = var->decode ? var->decode->type : var->type;
    if (type.kind == SLAB_KIND_FLOAT) return type.size < 4 ? SLAB_DTYPE(FLOAT, 4) : type;
    return type.kind == SLAB_KIND_INT && type.size > 1 ? type : SLAB_DTYPE(INT, 4);
}

slab_status slab_select_shift(const slab_select_scope *scope, const slab_select_taken *taken,
                              const slab_var *var, int axis, const slab_var **out, slab_error *err)
{
    bool shifts = false;
    *out = var;
    if (taken->turns) holds_longitudes(scope->manifest, taken->longitude, var, &shifts);
    if (!shifts) return SLAB_OK;
    void *stored;
    SLAB_TRY(slab_select_read_coordinate(scope, var, &stored, err));
    if (!slab_arena_adopt(scope->arena, stored)) return slab_fail_memory(err);
    slab_dtype type = shifted_type(var);
    size_t count = (size_t)slab_var_count(var), inner = 1;
    slab_var *copy = slab_arena_dup(scope->arena, var, sizeof *var);
    uint8_t *values = slab_arena_alloc(scope->arena, count, type.size);
    if (!copy || !values) return slab_fail_memory(err);
    for (int after = axis + 1; after < var->rank; after++) inner *= (size_t)var->shape[after];
    for (size_t i = 0; i < count; i++) {
        slab_number number = slab_number_at(var, stored, i);
        int32_t turns = taken->turns[i / inner % (size_t)var->shape[axis]];
        double value = number.missing ? NAN : number.real + 360.0 * turns;
        slab_cast(values + i * type.size, type, &value, SLAB_DTYPE(FLOAT, 8), 1);
    }
    copy->type = type;
    copy->decode = NULL;
    *out = copy;
    SLAB_TRY(slab_attrs_decoded(scope->arena, var, true, &copy->attrs, err));
    return slab_var_inline(scope->arena, copy, var->parts[0].source, values, err);
}
