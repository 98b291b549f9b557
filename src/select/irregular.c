#include "select/irregular.h"

#include "base/pool.h"
#include "select/sphere.h"

#include <math.h>

/* Cells that are nearer than this, some 6 m, are at one place. */
#define SAME_PLACE 1e-6
#define NEIGHBOURS 8

_Static_assert(SLAB_MAX_COORDINATE_VALUES <= SLAB_SPHERE_MAX_CELLS, "the index holds every cell");

static bool place_of(const void *arg, size_t cell, slab_sphere_vector *out)
{
    const slab_cells *cells = arg;
    double latitude = slab_cells_degrees(&cells->latitude, cell, SLAB_CELLS_MAX_LATITUDE);
    double longitude = slab_cells_degrees(&cells->longitude, cell, SLAB_CELLS_MAX_LONGITUDE);
    *out = slab_sphere_vector_of(latitude, longitude);
    return !isnan(latitude) && !isnan(longitude);
}

/* A point and the cell that is nearest to it. */
typedef struct pair {
    slab_sphere_vector point;
    slab_sphere_vector centre;
    size_t cell;
    double distance;
} pair;

/* The distance between cells along one axis of a curvilinear grid. Models leave made-up places in
 * blocks that they skip, so one neighbour counts for at most twice the other. */
static double spacing_along(const slab_cells *cells, const pair *p, int axis)
{
    size_t columns = (size_t)cells->grid->shape[1], stride = axis ? 1 : columns;
    size_t at = axis ? p->cell % columns : p->cell / columns;
    bool has[] = {at > 0, at + 1 < (size_t)cells->grid->shape[axis]};
    double least = INFINITY, most = 0;
    for (int side = 0; side < 2; side++) {
        slab_sphere_vector other;
        if (!has[side] || !place_of(cells, side ? p->cell + stride : p->cell - stride, &other))
            continue;
        double distance = slab_sphere_distance(other, p->centre);
        if (distance > SAME_PLACE) least = fmin(least, distance);
        most = fmax(most, distance);
    }
    return fmin(most, 2 * least);
}

/* No point of a cell is farther from the nearest centre than half the diagonal, with a tenth more
 * for grids that bend. The last row before a pole holds the pole. */
static bool is_in_curvilinear(const slab_cells *cells, const pair *p)
{
    double a = spacing_along(cells, p, 0), b = spacing_along(cells, p, 1);
    if (p->distance <= 0.55 * hypot(a, b)) return true;
    slab_sphere_vector pole = {{0, 0, copysign(1, p->centre.at[2])}};
    double to_pole = slab_sphere_distance(p->centre, pole);
    return to_pole <= fmax(a, b) + SAME_PLACE && slab_sphere_distance(p->point, pole) <= to_pole;
}

/* 0 if the query finds nothing. */
static double distance_found(const slab_sphere *sphere, slab_sphere_query query)
{
    size_t cell;
    double distance;
    return slab_sphere_nearest(sphere, &query, &cell, &distance) ? distance : 0;
}

/* Cells without an order have no edge. A point is among them if it is no farther from its cell than
 * the next cell on the other side of that, or if it is in a gap of about their spacing. */
static bool is_in_unstructured(const slab_sphere *sphere, const pair *p)
{
    slab_sphere_query around = {p->centre, SAME_PLACE, INFINITY, NULL};
    double spacing = distance_found(sphere, around);
    if (p->distance <= 0.75 * spacing) return true;
    double behind =
        distance_found(sphere, (slab_sphere_query){p->centre, SAME_PLACE, INFINITY, &p->point});
    if (p->distance <= behind) return true;
    for (int i = 1; i < NEIGHBOURS; i++) {
        around.beyond = spacing + SAME_PLACE;
        spacing = fmax(spacing, distance_found(sphere, around));
    }
    spacing = fmax(spacing, behind);
    return p->distance <= 2 * spacing &&
           distance_found(sphere, (slab_sphere_query){p->point, 0, 6 * spacing, &p->centre}) > 0;
}

static slab_cells_match search(const slab_cells *cells, const slab_sphere *sphere,
                               const slab_point *point)
{
    pair p = {.point = slab_sphere_vector_of(point->latitude, point->longitude)};
    slab_sphere_query query = {.from = p.point, .within = INFINITY};
    if (!slab_sphere_nearest(sphere, &query, &p.cell, &p.distance) ||
        !place_of(cells, p.cell, &p.centre))
        return (slab_cells_match){0};
    bool curvilinear = cells->grid->rank == 2;
    int64_t columns = curvilinear ? cells->grid->shape[1] : 1;
    return (slab_cells_match){
        .found = true,
        .inside = p.distance <= SAME_PLACE ||
                  (curvilinear ? is_in_curvilinear(cells, &p) : is_in_unstructured(sphere, &p)),
        .position = {(int64_t)p.cell / columns, (int64_t)p.cell % columns},
        .latitude = slab_cells_degrees(&cells->latitude, p.cell, INFINITY),
        .longitude = slab_cells_degrees(&cells->longitude, p.cell, INFINITY)};
}

slab_status slab_cells_search_irregular(const slab_cells *cells, const slab_points *points,
                                        slab_cells_match *matches, slab_error *err)
{
    const slab_grid *grid = cells->grid;
    size_t count = (size_t)(grid->shape[0] * (grid->rank == 2 ? grid->shape[1] : 1));
    slab_sphere sphere;
    slab_status rc = slab_sphere_build(&sphere, count, place_of, cells, err);
    for (size_t i = 0; i < points->count && rc == SLAB_OK; i++) {
        matches[i] = search(cells, &sphere, &points->items[i]);
        rc = slab_check_cancel(err);
    }
    slab_sphere_release(&sphere);
    return rc;
}
