#include "select/point_axis.h"

#include "base/utf8.h"
#include "manifest/inline.h"
#include "select/degrees.h"
#include "select/locate.h"

static slab_status name_values(const slab_points *points, slab_arena *arena, slab_dtype *type,
                               void **out, slab_error *err)
{
    bool integers = true;
    for (size_t i = 0; i < points->count; i++)
        integers &= points->items[i].name.kind == SLAB_VALUE_INTEGER;
    *type = integers ? SLAB_DTYPE(INT, 8) : SLAB_DTYPE_STRING;
    if (!(*out = slab_arena_alloc(arena, points->count, type->size))) return slab_fail_memory(err);
    for (size_t i = 0; i < points->count && integers; i++)
        ((int64_t *)*out)[i] = points->items[i].name.integer;
    for (size_t i = 0; i < points->count && !integers; i++) {
        char room[64];
        slab_strview text = slab_value_text(&points->items[i].name, room);
        slab_string *name = (slab_string *)*out + i;
        name->data = slab_utf8_repair(arena, text.at, text.size, false, &name->size);
        if (!name->data) return slab_fail_memory(err);
    }
    return SLAB_OK;
}

/* The coordinate lies beside the first grid's latitude. */
static slab_status make_names(slab_point_axis *self, const slab_select_scope *scope,
                              slab_error *err)
{
    static const char *const dims[] = {SLAB_POINT_DIM};
    const slab_var *beside = self->grids.items->latitude;
    int64_t length = (int64_t)self->points.count;
    slab_var *var = slab_arena_alloc(scope->arena, 1, sizeof *var);
    if (!var) return slab_fail_memory(err);
    int group = (int)(slab_var_base(beside) - beside->name);
    *var = (slab_var){
        .name = slab_arena_sprintf(scope->arena, "%.*s" SLAB_POINT_DIM, group, beside->name),
        .rank = 1,
        .shape = slab_arena_dup(scope->arena, &length, sizeof length),
        .dims = dims};
    if (!var->name || !var->shape) return slab_fail_memory(err);
    void *values;
    SLAB_TRY(name_values(&self->points, scope->arena, &var->type, &values, err));
    self->names = var;
    return slab_var_inline(scope->arena, var, beside->parts[0].source, values, err);
}

static slab_status read_table(const slab_selector *selector, slab_arena *arena, slab_points *out,
                              slab_error *err)
{
    if (selector->points_csv && selector->point_column_count)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "give columns or CSV, not both");
    if (selector->points_csv)
        return slab_points_from_csv(selector->points_csv, selector->points_csv_size, arena, out,
                                    err);
    if (!selector->point_columns) return slab_fail(err, SLAB_ERR_ARGUMENT, "the columns are null");
    for (size_t i = 0; i < selector->point_column_count; i++)
        SLAB_TRY(slab_select_indexer_check(&selector->point_columns[i], err));
    return slab_points_from_columns(selector->point_columns, selector->point_column_count, arena,
                                    out, err);
}

slab_status slab_point_axis_from_table(slab_point_axis *self, const slab_select_scope *scope,
                                       const slab_selector *selector, const slab_var *const *vars,
                                       size_t var_count, slab_error *err)
{
    if (!selector->points_csv && !selector->point_column_count) return SLAB_OK;
    slab_status rc = read_table(selector, scope->arena, &self->points, err);
    if (rc != SLAB_OK) slab_error_prefix(err, "points");
    SLAB_TRY(rc);
    SLAB_TRY(slab_grids_find(scope, vars, var_count, &self->grids, err));
    if (!self->grids.count)
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "points need a variable with a latitude and a longitude, and %s has none",
                         scope->manifest->source);
    return self->points.items->name.kind == SLAB_VALUE_NONE ? SLAB_OK
                                                            : make_names(self, scope, err);
}

/* The indexer that gives one number for `var`, by its name or by a word that names nothing else. */
static slab_indexer *find_indexer(const slab_manifest *manifest, slab_indexer *indexers,
                                  size_t count, const slab_var *var, slab_degrees_axis axis,
                                  double *degrees)
{
    for (slab_indexer *indexer = indexers; indexer < indexers + count; indexer++) {
        bool named = strcmp(indexer->name, slab_var_base(var)) == 0 ||
                     (slab_degrees_heading(slab_strview_of(indexer->name), axis) == 2 &&
                      !slab_manifest_find(manifest, indexer->name));
        bool one = indexer->kind == SLAB_INDEXER_ONE || indexer->kind == SLAB_INDEXER_TEXT;
        if (named && one && indexer->by_value && slab_value_real(indexer->values, degrees))
            return indexer;
    }
    return NULL;
}

slab_status slab_point_axis_from_indexers(slab_point_axis *self, const slab_select_scope *scope,
                                          slab_indexer *indexers, size_t *count,
                                          const slab_var *const *vars, size_t var_count,
                                          slab_error *err)
{
    if (self->points.count || scope->method != SLAB_LOOKUP_NEAREST || *count < 2) return SLAB_OK;
    SLAB_TRY(slab_grids_find(scope, vars, var_count, &self->grids, err));
    const slab_grid *grid = self->grids.items;
    if (!self->grids.count || slab_grid_is_regular(grid)) return SLAB_OK;
    slab_point point = {0};
    const slab_indexer *north = find_indexer(scope->manifest, indexers, *count, grid->latitude,
                                             SLAB_DEGREES_LATITUDE, &point.latitude);
    const slab_indexer *east = find_indexer(scope->manifest, indexers, *count, grid->longitude,
                                            SLAB_DEGREES_LONGITUDE, &point.longitude);
    if (!north || !east) return SLAB_OK;
    if (point.latitude < -90 || point.latitude > 90 || point.longitude < -360 ||
        point.longitude > 360)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "latitude %g and longitude %g are no place",
                         point.latitude, point.longitude);
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++)
        if (&indexers[i] != north && &indexers[i] != east) indexers[kept++] = indexers[i];
    *count = kept;
    self->dropped = true;
    self->points = (slab_points){slab_arena_dup(scope->arena, &point, sizeof point), 1};
    return self->points.items ? SLAB_OK : slab_fail_memory(err);
}

slab_status slab_point_axis_apply(slab_point_axis *self, const slab_select_scope *scope,
                                  const slab_var *var, const bool *selected, slab_index *index,
                                  const char **dims, bool *applied, slab_error *err)
{
    slab_grid *grid = NULL;
    bool seen[2] = {0};
    *applied = false;
    if (!self->points.count || var == self->names) return SLAB_OK;
    grid = slab_grids_of(scope, &self->grids, var);
    if (grid && !grid->positions[0]) SLAB_TRY(slab_grid_locate(scope, grid, &self->points, err));
    for (int axis = 0; var->dims && axis < var->rank; axis++) {
        const char *dim = var->dims[axis];
        int along = grid && strcmp(dim, grid->dims[0]) == 0 ? 0 : 1;
        bool on_grid =
            grid && strcmp(dim, grid->dims[along]) == 0 && var->shape[axis] == grid->shape[along];
        if (!on_grid && !self->dropped && strcmp(dim, SLAB_POINT_DIM) == 0)
            return slab_fail(err, SLAB_ERR_ARGUMENT, "'%s' has a dimension '%s' already", var->name,
                             dim);
        if (!on_grid) continue;
        if (selected[axis] || seen[along])
            return slab_fail(err, SLAB_ERR_ARGUMENT,
                             "dimension '%s' of '%s' is selected twice, once by the points", dim,
                             var->name);
        if (self->dropped)
            index[axis] = (slab_index){.start = grid->positions[along][0], .step = 1, .count = 1};
        else
            index[axis] =
                (slab_index){0, 1, (int64_t)self->points.count, grid->positions[along], true};
        dims[axis] = self->dropped || *applied ? NULL : SLAB_POINT_DIM;
        seen[along] = *applied = true;
    }
    return SLAB_OK;
}
