#include "manifest/builder.h"

#include "base/checked.h"
#include "manifest/attrs.h"
#include "manifest/inline.h"
#include "manifest/part_list.h"

#include <inttypes.h>

static slab_status check_name(const char *name, slab_error *err)
{
    if (!name) return slab_fail(err, SLAB_ERR_ARGUMENT, "a name is null");
    size_t size = strlen(name), depth = 0;
    for (const char *at = name; *at; at++) depth += *at == '/';
    if (size > 0 && (name[0] == '/' || name[size - 1] == '/' || strstr(name, "//")))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "'%s' has a slash with no name beside it", name);
    if (depth <= SLAB_MAX_GROUP_DEPTH) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_ARGUMENT, "groups are nested more than %d deep",
                     SLAB_MAX_GROUP_DEPTH);
}

/* Finds or adds the group that the first `size` bytes of `name` call, after those above it. */
static slab_status reach_group(slab_manifest *manifest, slab_dict *group_names, const char *name,
                               size_t size, uint64_t *index, slab_error *err)
{
    if (slab_dict_get(group_names, name, size, index)) return SLAB_OK;
    const char *slash = memrchr(name, '/', size);
    if (size > 0)
        SLAB_TRY(reach_group(manifest, group_names, name, slash ? slash - name : 0, index, err));
    slab_group group = {.name = slab_arena_dup(&manifest->arena, name, size)};
    if (!group.name) return slab_fail_memory(err);
    *index = manifest->group_count;
    SLAB_TRY(slab_manifest_add_group(manifest, &group, err));
    return slab_dict_put(group_names, name, size, *index, err);
}

slab_status slab_manifest_build_group(slab_manifest *manifest, slab_dict *group_names,
                                      const slab_group *group, slab_error *err)
{
    slab_arena *arena = &manifest->arena;
    slab_attrs attrs = group->attrs;
    uint64_t index;
    SLAB_TRY(check_name(group->name, err));
    SLAB_TRY(slab_attrs_copy(arena, &attrs, err));
    slab_dim *dims = slab_arena_alloc(arena, group->dim_count, sizeof *dims);
    if (!dims) return slab_fail_memory(err);
    for (size_t i = 0; i < group->dim_count; i++) {
        if (!group->dims || !group->dims[i].name || group->dims[i].length < 0)
            return slab_fail(err, SLAB_ERR_ARGUMENT, "a dimension needs a name and a length");
        dims[i] = group->dims[i];
        if (!(dims[i].name = slab_arena_strdup(arena, dims[i].name))) return slab_fail_memory(err);
    }
    SLAB_TRY(reach_group(manifest, group_names, group->name, strlen(group->name), &index, err));
    slab_group *added = &manifest->groups[index];
    *added = (slab_group){added->name, attrs, dims, group->dim_count};
    return SLAB_OK;
}

/* All but the parts. */
static slab_status start_var(slab_manifest *manifest, const slab_array_spec *spec, slab_dtype type,
                             slab_var *var, slab_error *err)
{
    slab_arena *arena = &manifest->arena;
    int64_t size = type.size;
    SLAB_TRY(check_name(spec->name, err));
    if (slab_manifest_find(manifest, spec->name))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "two arrays are named '%s'", spec->name);
    bool valid = spec->rank >= 0 && spec->rank <= SLAB_MAX_RANK && (spec->shape || !spec->rank) &&
                 memchr(type.unit, 0, sizeof type.unit) && slab_dtype_valid(type);
    for (int axis = 0; valid && axis < spec->rank; axis++) {
        valid = spec->shape[axis] >= 0 && slab_mul(size, SLAB_MAX(spec->shape[axis], 1), &size) &&
                size <= SLAB_MAX_BYTES && (!spec->dims || spec->dims[axis]);
    }
    if (!valid)
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "array '%s' has an invalid type, rank, shape or dimension", spec->name);
    int64_t *shape = slab_arena_alloc(arena, (size_t)spec->rank, sizeof *shape);
    const char **dims = (const char **)slab_arena_alloc(arena, (size_t)spec->rank, sizeof *dims);
    *var = (slab_var){.name = slab_arena_strdup(arena, spec->name),
                      .rank = spec->rank,
                      .shape = shape,
                      .dims = spec->dims ? dims : NULL,
                      .type = type,
                      .attrs = spec->attrs};
    if (!shape || !dims || !var->name) return slab_fail_memory(err);
    for (int axis = 0; axis < spec->rank; axis++) {
        shape[axis] = spec->shape[axis];
        if (spec->dims && !(dims[axis] = slab_arena_strdup(arena, spec->dims[axis])))
            return slab_fail_memory(err);
    }
    return slab_attrs_copy(arena, &var->attrs, err);
}

static slab_status add_var(slab_manifest *manifest, slab_dict *group_names, const slab_var *var,
                           slab_error *err)
{
    const char *slash = strrchr(var->name, '/');
    uint64_t index;
    SLAB_TRY(
        reach_group(manifest, group_names, var->name, slash ? slash - var->name : 0, &index, err));
    return slab_manifest_add_var(manifest, var, err);
}

slab_status slab_manifest_build_values(slab_manifest *manifest, slab_dict *group_names,
                                       const slab_array_spec *spec, slab_dtype type,
                                       const void *values, slab_error *err)
{
    slab_arena *arena = &manifest->arena;
    slab_var var;
    int64_t size;
    SLAB_TRY(start_var(manifest, spec, type, &var, err));
    if (!slab_product(var.shape, var.rank, type.size, &size) || (size > 0 && !values))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "array '%s' needs values", var.name);
    const slab_source *source =
        slab_arena_dup(arena, &(slab_source){.url = manifest->source}, sizeof *source);
    if (!slab_dtype_is_variable(type)) values = slab_arena_dup(arena, size ? values : "", size);
    if (!source || (size > 0 && !values)) return slab_fail_memory(err);
    if (spec->fields && type.kind == SLAB_KIND_OPAQUE &&
        !(var.storage.fields = slab_arena_strdup(arena, spec->fields)))
        return slab_fail_memory(err);
    SLAB_TRY(slab_var_inline(arena, &var, source, values, err));
    return add_var(manifest, group_names, &var, err);
}

static slab_status check_position(const slab_var *var, int axis, int64_t position, slab_error *err)
{
    int64_t low = var->window ? var->window[axis] : 0;
    int64_t high = var->window ? var->window[var->rank + axis] : var->shape[axis];
    if (position >= low && position < high) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_INDEX,
                     "array '%s': position %" PRId64 " is not within %" PRId64 ":%" PRId64
                     " on axis %d",
                     var->name, position, low, high, axis);
}

static slab_status take_axis(const slab_var *var, int axis, const slab_index *index,
                             slab_part_axis *out, slab_error *err)
{
    int64_t last;
    out->step = index->count > 1 && !index->list ? index->step : 1;
    out->origin = index->list ? 0 : index->start;
    out->list = index->list;
    if (index->pointwise || out->step == 0)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a view takes neither points nor a step of zero");
    for (int64_t i = 0; index->list && i < index->count; i++)
        SLAB_TRY(check_position(var, axis, index->list[i], err));
    if (index->list && out->shown_as < 0) *out = (slab_part_axis){-1, index->list[0], 1, NULL};
    if (index->list || index->count == 0) return SLAB_OK;
    if (!slab_mul(index->count - 1, out->step, &last) || !slab_add(last, out->origin, &last))
        last = INT64_MAX;
    SLAB_TRY(check_position(var, axis, out->origin, err));
    return check_position(var, axis, last, err);
}

static slab_status place(const slab_var *view, const slab_var *var, const slab_index *index,
                         const int *axes, slab_placement *where, slab_error *err)
{
    uint64_t seen = 0;
    slab_placement_whole(view, where);
    for (int axis = 0; axis < var->rank; axis++) {
        slab_index all = {.step = 1, .count = var->shape[axis]};
        const slab_index *taken = index ? &index[axis] : &all;
        int to = axes ? axes[axis] : axis;
        if (to < 0 ? to != -1 || taken->count != 1
                   : to >= view->rank || seen >> to & 1 || taken->count != view->shape[to])
            return slab_fail(err, SLAB_ERR_ARGUMENT,
                             "what is taken along axis %d of '%s' does not fit the view '%s'", axis,
                             var->name, view->name);
        if (to >= 0) seen |= (uint64_t)1 << to;
        where->axes[axis].shown_as = to;
        SLAB_TRY(take_axis(var, axis, taken, &where->axes[axis], err));
    }
    return SLAB_OK;
}

slab_status slab_manifest_build_view(slab_manifest *manifest, slab_dict *group_names,
                                     const slab_array_spec *spec, const slab_manifest *from,
                                     const slab_var *var, const slab_index *index, const int *axes,
                                     slab_error *err)
{
    slab_var view;
    slab_placement where;
    SLAB_TRY(start_var(manifest, spec, var->type, &view, err));
    SLAB_TRY(place(&view, var, index, axes, &where, err));
    if (manifest->kept_count == 0 || manifest->kept[manifest->kept_count - 1] != from)
        SLAB_TRY(slab_manifest_keep(manifest, from, err));
    manifest->opened_at = SLAB_MAX(manifest->opened_at, from->opened_at);
    view.fill = var->fill;
    view.storage.fields = var->storage.fields;
    view.row_axis = var->rank ? SLAB_MAX(where.axes[var->row_axis].shown_as, 0) : 0;
    slab_part_list list = {.arena = &manifest->arena};
    slab_status rc = slab_part_list_add(&list, var, &where, err);
    if (rc == SLAB_OK) rc = slab_part_list_finish(&list, var->parts, &view, err);
    slab_part_list_release(&list);
    SLAB_TRY(rc);
    return add_var(manifest, group_names, &view, err);
}
