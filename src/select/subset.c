#include "select/subset.h"

#include "base/checked.h"
#include "cf/values.h"
#include "manifest/attrs.h"
#include "select/select.h"
#include "select/variables.h"

typedef struct subset_ctx {
    const slab_manifest *manifest;
    slab_arena *arena;
    slab_select_mark *marks;
    slab_select_plan *plan;
    slab_subset *out;
} subset_ctx;

/* Tells apart the results that positions alone do not: those with points or shifted longitudes. */
static slab_hash hash_of_changes(const slab_subset_var *taken, bool own_values)
{
    slab_hash hash = {0};
    for (int axis = 0; axis < taken->var->rank; axis++) {
        if (taken->index[axis].pointwise) hash = slab_hash_more(hash, &axis, sizeof axis);
    }
    const slab_map *map = &taken->var->parts[0].map;
    return own_values ? slab_hash_more(hash, map->blob, map->blob_size) : hash;
}

static slab_status add_var(subset_ctx *ctx, const slab_var *var, size_t number, bool coordinate,
                           slab_error *err)
{
    slab_select_result result;
    SLAB_TRY(slab_select_apply(ctx->plan, var, &result, err));
    size_t room = (size_t)var->rank;
    slab_index *index = slab_arena_alloc(ctx->arena, room, sizeof *index);
    int *axes = slab_arena_alloc(ctx->arena, room, sizeof *axes);
    const char **dims = (const char **)slab_arena_alloc(ctx->arena, room, sizeof *dims);
    int64_t *shape = slab_arena_alloc(ctx->arena, room, sizeof *shape);
    if (!index || !axes || !dims || !shape) return slab_fail_memory(err);
    slab_subset_var *taken = &ctx->out->vars[ctx->out->var_count++];
    *taken = (slab_subset_var){.var = result.var,
                               .number = number,
                               .index = index,
                               .axes = axes,
                               .dims = dims,
                               .shape = shape,
                               .coordinate = coordinate};
    for (int axis = 0; axis < var->rank; axis++) {
        index[axis] = result.index[axis];
        if (!result.dims[axis]) continue;
        dims[taken->rank] = result.dims[axis];
        axes[taken->rank] = axis;
        shape[taken->rank++] = index[axis].count;
    }
    taken->changes =
        hash_of_changes(taken, number == ctx->manifest->var_count || result.var != var);
    int64_t bytes;
    if (!slab_product(shape, taken->rank, SLAB_MAX(var->type.size, 16), &bytes))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "the selection of %s is too large", var->name);
    return SLAB_OK;
}

/* A coordinate that loses its dimension, or has it replaced by points, stays one, for xarray, if
 * its group's `coordinates` names it. */
static slab_status keep_as_coordinate(subset_ctx *ctx, const slab_subset_var *taken,
                                      slab_error *err)
{
    const slab_var *var = taken->var;
    size_t prefix = (size_t)(slab_var_base(var) - var->name), size = prefix ? prefix - 1 : 0;
    bool dropped = taken->rank == 0 || taken->axes[0] != 0; /* characters keep their own axis */
    if (!slab_var_is_index(var) || !(dropped || taken->index[0].pointwise)) return SLAB_OK;
    for (size_t i = 0; i < ctx->out->group_count; i++) {
        slab_group *group = &ctx->out->groups[i];
        if (strlen(group->name) != size || memcmp(group->name, var->name, size) != 0) continue;
        const char *before = slab_attrs_text(group->attrs, "coordinates");
        const char *text =
            before ? slab_arena_sprintf(ctx->arena, "%s %s", before, var->dims[0]) : var->dims[0];
        if (!text) return slab_fail_memory(err);
        return slab_attrs_set(ctx->arena, &group->attrs, slab_attr_of_text("coordinates", text),
                              err);
    }
    return SLAB_OK;
}

/* With `all`, every group; else those that hold one of the variables, at any depth. */
static slab_status add_groups(subset_ctx *ctx, const slab_var *const *vars, size_t count, bool all,
                              slab_error *err)
{
    const slab_manifest *manifest = ctx->manifest;
    slab_subset *out = ctx->out;
    if (slab_manifest_find(manifest, "")) return SLAB_OK;
    out->groups = slab_arena_alloc(ctx->arena, manifest->group_count, sizeof *out->groups);
    if (!out->groups) return slab_fail_memory(err);
    for (size_t i = 0; i < manifest->group_count; i++) {
        const char *name = manifest->groups[i].name;
        size_t size = strlen(name);
        bool used = size == 0 || all;
        for (size_t k = 0; !used && k < count; k++)
            used = strncmp(vars[k]->name, name, size) == 0 && vars[k]->name[size] == '/';
        if (used) out->groups[out->group_count++] = manifest->groups[i];
    }
    return SLAB_OK;
}

static slab_status check_readable(const slab_var *var, slab_error *err)
{
    for (const slab_part *part = var->parts; part < var->parts + var->part_count; part++) {
        if (part->layout->unreadable)
            return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                             "%s: %s: %s; leave it out with drop_variables", part->source->url,
                             var->name, part->layout->unreadable);
    }
    return SLAB_OK;
}

static slab_status add_point_names(subset_ctx *ctx, slab_error *err)
{
    const slab_var *names = slab_select_point_names(ctx->plan);
    if (!names) return SLAB_OK;
    const slab_var *other = slab_manifest_find(ctx->manifest, names->name);
    if (other && ctx->marks[other - ctx->manifest->vars].wanted)
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "there is a variable '%s' already; leave it out with drop_variables",
                         names->name);
    return add_var(ctx, names, ctx->manifest->var_count, true, err);
}

slab_status slab_subset_make(const slab_engine *engine, const slab_manifest *manifest,
                             const char *const *names, size_t name_count,
                             const slab_selector *selector, slab_arena *arena, slab_subset *out,
                             slab_error *err)
{
    subset_ctx ctx = {.manifest = manifest, .arena = arena, .out = out};
    *out = (slab_subset){.manifest = manifest};
    SLAB_TRY(slab_select_variables(manifest, names, name_count, arena, &ctx.marks, err));
    const slab_var **vars =
        (const slab_var **)slab_arena_alloc(arena, manifest->var_count, sizeof *vars);
    if (!vars) return slab_fail_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < manifest->var_count; i++) {
        if (ctx.marks[i].wanted) vars[count++] = &manifest->vars[i];
    }
    out->vars = slab_arena_alloc(arena, count + 1, sizeof *out->vars);
    if (!out->vars) return slab_fail_memory(err);
    SLAB_TRY(slab_select_plan_new(engine, manifest, selector, vars, count, arena, &ctx.plan, err));
    SLAB_TRY(add_groups(&ctx, vars, count, name_count == 0, err));
    for (size_t i = 0; i < count; i++) {
        size_t number = (size_t)(vars[i] - manifest->vars);
        SLAB_TRY(check_readable(vars[i], err));
        SLAB_TRY(add_var(&ctx, vars[i], number, ctx.marks[number].coordinate, err));
        SLAB_TRY(keep_as_coordinate(&ctx, &out->vars[i], err));
    }
    SLAB_TRY(slab_select_check_used(ctx.plan, NULL, err));
    return add_point_names(&ctx, err);
}
