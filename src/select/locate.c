#include "select/locate.h"

#include "base/mem.h"
#include "cf/axes.h"
#include "select/irregular.h"
#include "select/regular.h"
#include "select/sphere.h"

#include <stdio.h>

static slab_status read_axis(const slab_select_scope *scope, const slab_var *var,
                             slab_cells_axis *out, slab_error *err)
{
    *out = (slab_cells_axis){.var = var, .degrees = slab_var_degrees(var)};
    if (slab_var_count(var) == 0)
        return slab_fail(err, SLAB_ERR_INDEX, "'%s' has no cells", var->name);
    SLAB_TRY(slab_select_read_coordinate(scope, var, &out->values, err));
    if (var->rank < 3) return SLAB_OK;
    size_t step = (size_t)(var->shape[1] * var->shape[2]) * var->type.size;
    if (memcmp(out->values, (char *)out->values + step, (size_t)(var->shape[0] - 1) * step) == 0)
        return SLAB_OK;
    return slab_fail(err, SLAB_ERR_ARGUMENT, "'%s' changes along '%s', so a point has no one cell",
                     var->name, var->dims[0]);
}

static slab_status check_match(const slab_select_scope *scope, const slab_grid *grid,
                               const slab_point *point, const slab_cells_match *match,
                               slab_error *err)
{
    if (!match->found)
        return slab_fail(err, SLAB_ERR_INDEX, "'%s' and '%s' hold no place on the globe",
                         grid->latitude->name, grid->longitude->name);
    double tolerance, degrees = slab_sphere_degrees(slab_sphere_distance(
                          slab_sphere_vector_of(point->latitude, point->longitude),
                          slab_sphere_vector_of(match->latitude, match->longitude)));
    bool limited = slab_value_real(&scope->tolerance, &tolerance);
    if (limited ? degrees <= tolerance + 1e-9 : match->inside) return SLAB_OK;
    char room[64], row[48] = "";
    slab_strview name = slab_value_text(&point->name, room);
    const char *quote = name.size ? "'" : "";
    if (point->row) snprintf(row, sizeof row, " in row %zu", point->row);
    return slab_fail(err, SLAB_ERR_INDEX,
                     "the point%s%s%.*s%s%s, at latitude %.8g and longitude %.8g, is %s: the "
                     "nearest cell of '%s' and '%s' is %.3g degrees away, at %.7g and %.7g",
                     name.size ? " " : "", quote, SLAB_STRVIEW_ARGS(name), quote, row,
                     point->latitude, point->longitude,
                     limited ? "beyond the tolerance" : "outside the grid", grid->latitude->name,
                     grid->longitude->name, degrees, match->latitude, match->longitude);
}

static slab_status locate(const slab_select_scope *scope, slab_grid *grid, slab_cells *cells,
                          const slab_points *points, slab_cells_match *matches, slab_error *err)
{
    SLAB_TRY(read_axis(scope, grid->latitude, &cells->latitude, err));
    SLAB_TRY(read_axis(scope, grid->longitude, &cells->longitude, err));
    SLAB_TRY(slab_grid_is_regular(grid) ? slab_cells_search_regular(cells, points, matches, err)
                                        : slab_cells_search_irregular(cells, points, matches, err));
    int64_t *positions = slab_arena_alloc(scope->arena, 2 * points->count, sizeof *positions);
    if (!positions) return slab_fail_memory(err);
    for (size_t i = 0; i < points->count; i++) {
        SLAB_TRY(check_match(scope, grid, &points->items[i], &matches[i], err));
        positions[i] = matches[i].position[0];
        positions[points->count + i] = matches[i].position[1];
    }
    grid->positions[0] = positions;
    grid->positions[1] = positions + points->count;
    return SLAB_OK;
}

slab_status slab_grid_locate(const slab_select_scope *scope, slab_grid *grid,
                             const slab_points *points, slab_error *err)
{
    slab_cells cells = {.grid = grid};
    slab_cells_match *matches = slab_calloc(points->count, sizeof *matches);
    slab_status rc =
        matches ? locate(scope, grid, &cells, points, matches, err) : slab_fail_memory(err);
    slab_free(matches);
    slab_free(cells.latitude.values);
    slab_free(cells.longitude.values);
    return rc;
}
