#include "select/grid.h"

#include "base/checked.h"
#include "cf/axes.h"
#include "cf/links.h"

bool slab_grid_is_regular(const slab_grid *grid)
{
    return grid->rank == 2 && grid->latitude->rank == 1;
}

static bool is_axis(const slab_var *var)
{
    return var->dims && var->rank >= 1 && var->rank <= 3 &&
           (slab_var_is_latitude(var) || slab_var_is_longitude(var));
}

static bool has_dim(const slab_var *var, const char *dim, int64_t length)
{
    int axis = slab_var_axis(var, dim, strlen(dim));
    return axis >= 0 && var->shape[axis] == length;
}

/* Of three dimensions, the first is a time along which a grid repeats. */
static bool lies_on(const slab_var *var, const slab_var *axis)
{
    for (int i = axis->rank == 3; i < axis->rank; i++)
        if (!has_dim(var, axis->dims[i], axis->shape[i])) return false;
    return true;
}

static bool go_together(const slab_var *a, const slab_var *b)
{
    for (int i = 0; i < a->rank && a->rank == b->rank && a->rank > 1; i++)
        if (strcmp(a->dims[i], b->dims[i]) != 0 || a->shape[i] != b->shape[i]) return false;
    return a->rank == b->rank;
}

/* How surely `axis` places the cells of `var`: if `var` names it, then if it is a dimension's own,
 * and then the fewer dimensions it has, since bounds have more. 0 if it cannot. */
static void rate(const slab_manifest *manifest, const slab_var *var, const slab_var *axis,
                 int *score)
{
    const slab_var *found;
    *score = 0;
    if (!lies_on(var, axis)) return;
    const char *base = slab_var_base(axis);
    found = slab_cf_link_find(manifest, var->name, base, strlen(base));
    if (found == axis) *score = 4 * slab_var_is_index(axis) + 4 - axis->rank;
    slab_cf_links links = slab_cf_links_of(var->attrs, SLAB_CF_LINK_COORDINATES);
    while (*score < 8 && slab_cf_links_next(&links)) {
        found = slab_cf_link_find(manifest, var->name, links.name, links.size);
        if (found == axis) *score += 8;
    }
}

/* The best longitude to go with `latitude`, or if that is NULL the best latitude. */
static void choose_axis(const slab_manifest *manifest, const slab_grids *grids, const slab_var *var,
                        const slab_var *latitude, const slab_var **out)
{
    int best = 0, score;
    *out = NULL;
    for (size_t i = 0; i < grids->axis_count; i++) {
        const slab_var *axis = grids->axes[i];
        if (latitude
                ? axis == latitude || !slab_var_is_longitude(axis) || !go_together(latitude, axis)
                : !slab_var_is_latitude(axis))
            continue;
        rate(manifest, var, axis, &score);
        if (score > best) *out = axis;
        best = SLAB_MAX(best, score);
    }
}

/* `out->longitude` is NULL if it has none. */
static void own_grid(const slab_manifest *manifest, const slab_grids *grids, const slab_var *var,
                     slab_grid *out)
{
    *out = (slab_grid){0};
    choose_axis(manifest, grids, var, NULL, &out->latitude);
    if (!out->latitude) return;
    choose_axis(manifest, grids, var, out->latitude, &out->longitude);
    if (!out->longitude) return;
    const slab_var *ends[] = {out->latitude, out->longitude};
    int axes[] = {SLAB_MAX(ends[0]->rank - 2, 0), ends[1]->rank - 1};
    for (int i = 0; i < 2; i++) {
        out->dims[i] = ends[i]->dims[axes[i]];
        out->shape[i] = ends[i]->shape[axes[i]];
    }
    out->rank = strcmp(out->dims[0], out->dims[1]) == 0 ? 1 : 2;
    if (out->rank == 1 && ends[0]->rank > 1) out->longitude = NULL;
}

static slab_grid *known(const slab_grids *grids, const slab_grid *grid)
{
    for (size_t i = 0; i < grids->count; i++) {
        slab_grid *other = &grids->items[i];
        if (other->latitude == grid->latitude && other->longitude == grid->longitude) return other;
    }
    return NULL;
}

static void add_grid_of(const slab_manifest *manifest, slab_grids *grids, const slab_var *var)
{
    slab_grid grid;
    own_grid(manifest, grids, var, &grid);
    if (grid.longitude && !known(grids, &grid)) grids->items[grids->count++] = grid;
}

slab_status slab_grids_find(const slab_select_scope *scope, const slab_var *const *vars,
                            size_t count, slab_grids *out, slab_error *err)
{
    const slab_manifest *manifest = scope->manifest;
    out->axes = slab_arena_alloc(scope->arena, manifest->var_count, sizeof *out->axes);
    out->items = slab_arena_alloc(scope->arena, count + 1, sizeof *out->items);
    if (!out->axes || !out->items) return slab_fail_memory(err);
    for (size_t i = 0; i < manifest->var_count; i++)
        if (is_axis(&manifest->vars[i])) out->axes[out->axis_count++] = &manifest->vars[i];
    for (size_t i = 0; i < count; i++)
        if (!is_axis(vars[i])) add_grid_of(manifest, out, vars[i]);
    for (size_t i = 0; i < manifest->var_count && !out->count; i++)
        if (!is_axis(&manifest->vars[i])) add_grid_of(manifest, out, &manifest->vars[i]);
    for (size_t i = 0; i < out->axis_count && !out->count; i++)
        add_grid_of(manifest, out, out->axes[i]);
    return SLAB_OK;
}

slab_grid *slab_grids_of(const slab_select_scope *scope, const slab_grids *grids,
                         const slab_var *var)
{
    slab_grid own = {0}, *end = grids->items + grids->count;
    if (!is_axis(var)) own_grid(scope->manifest, grids, var, &own);
    slab_grid *found = known(grids, &own);
    for (slab_grid *grid = grids->items; grid < end && !found; grid++)
        if (grid->latitude == var || grid->longitude == var) found = grid;
    for (slab_grid *grid = grids->items; grid < end && !found; grid++)
        if (has_dim(var, grid->dims[0], grid->shape[0]) ||
            has_dim(var, grid->dims[1], grid->shape[1]))
            found = grid;
    return found;
}
