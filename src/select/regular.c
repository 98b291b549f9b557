#include "select/regular.h"

#include "base/mem.h"

#include <math.h>
#include <stdlib.h>

#define RADIAN (M_PI / 180)
/* Degrees by which float32 values for one place may differ. */
#define ROUNDING 4e-5

typedef struct line {
    double degrees; /* from -180 to 180 */
    int64_t position;
} line;

/* The parallels or meridians of a grid, in rising order. */
typedef struct lines {
    line *items;
    size_t count;
} lines;

static int compare_lines(const void *left, const void *right)
{
    const line *a = left, *b = right;
    if (a->degrees != b->degrees) return a->degrees < b->degrees ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

static slab_status sort_lines(const slab_cells_axis *axis, double limit, lines *out,
                              slab_error *err)
{
    size_t count = (size_t)axis->var->shape[0], known = 0;
    if (!(out->items = slab_calloc(count, sizeof(line)))) return slab_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        double degrees = remainder(slab_cells_degrees(axis, i, limit), 360);
        if (!isnan(degrees))
            out->items[known++] = (line){degrees < 180 ? degrees : -180, (int64_t)i};
    }
    qsort(out->items, known, sizeof(line), compare_lines);
    for (size_t i = 0; i < known; i++)
        if (i == 0 || out->items[i].degrees != out->items[out->count - 1].degrees)
            out->items[out->count++] = out->items[i];
    return SLAB_OK;
}

static double apart(double a, double b)
{
    return fabs(remainder(a - b, 360));
}

/* The nearest on the circle. */
static size_t nearest_line(const lines *all, double degrees)
{
    size_t low = 0, high = all->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (all->items[middle].degrees < degrees)
            low = middle + 1;
        else
            high = middle;
    }
    size_t after = low % all->count, before = (low + all->count - 1) % all->count;
    const line *a = &all->items[before], *b = &all->items[after];
    double lead = apart(b->degrees, degrees) - apart(a->degrees, degrees);
    return lead > 0 || (lead == 0 && a->position < b->position) ? before : after;
}

/* The degrees from meridian `i` eastward to the next. */
static double gap_after(const lines *meridians, size_t i)
{
    size_t count = meridians->count;
    double gap = meridians->items[(i + 1) % count].degrees - meridians->items[i % count].degrees;
    return gap > 0 ? gap : gap + 360;
}

/* A grid's cells reach half a step past its outer lines. */
typedef struct extent {
    double south;
    double north;
    double west;
    double width; /* 360 if it goes round */
} extent;

static extent extent_of(const lines *parallels, const lines *meridians)
{
    size_t rows = parallels->count, columns = meridians->count, last = 0;
    for (size_t i = 1; i < columns; i++)
        if (gap_after(meridians, i) > gap_after(meridians, last)) last = i;
    const line *low = parallels->items, *high = low + rows - 1;
    double below = rows > 1 ? low[1].degrees - low->degrees : 0;
    double above = rows > 1 ? high->degrees - high[-1].degrees : 0;
    double east = columns > 1 ? gap_after(meridians, last + columns - 1) : fmax(below, above);
    double west = columns > 1 ? gap_after(meridians, last + 1) : east;
    if (rows == 1) below = above = fmax(east, west);
    double gap = gap_after(meridians, last);
    extent out = {low->degrees - below / 2, high->degrees + above / 2,
                  meridians->items[(last + 1) % columns].degrees - west / 2,
                  360 - gap + (east + west) / 2};
    if (gap > 1.5 * fmax(east, west)) return out;
    /* The outer rows of a global grid, such as a Gaussian one, hold the poles. */
    out.width = 360;
    if (low->degrees - below <= -90 + ROUNDING) out.south = -90;
    if (high->degrees + above >= 90 - ROUNDING) out.north = 90;
    return out;
}

static bool is_inside(const extent *grid, const slab_point *point)
{
    double east = fmod(point->longitude - grid->west + ROUNDING + 1080, 360);
    return point->latitude >= grid->south - ROUNDING && point->latitude <= grid->north + ROUNDING &&
           (east <= grid->width + 2 * ROUNDING || fabs(point->latitude) == 90);
}

/* On every parallel the nearest cell is on the nearest meridian. Along that, the distance grows
 * with the angle from the foot of the perpendicular, which lies poleward of the point. */
static void search(const slab_cells *cells, const lines *parallels, const lines *meridians,
                   const slab_points *points, slab_cells_match *matches)
{
    extent grid = extent_of(parallels, meridians);
    for (size_t i = 0; i < points->count; i++) {
        const slab_point *point = &points->items[i];
        line column = meridians->items[nearest_line(meridians, remainder(point->longitude, 360))];
        double north = point->latitude * RADIAN;
        double foot =
            atan2(sin(north), cos(north) * cos((point->longitude - column.degrees) * RADIAN));
        line row = parallels->items[nearest_line(parallels, foot / RADIAN)];
        double longitude = slab_cells_degrees(&cells->longitude, (size_t)column.position, INFINITY);
        matches[i] = (slab_cells_match){
            true, is_inside(&grid, point), {row.position, column.position}, row.degrees, longitude};
    }
}

slab_status slab_cells_search_regular(const slab_cells *cells, const slab_points *points,
                                      slab_cells_match *matches, slab_error *err)
{
    lines parallels = {0}, meridians = {0};
    slab_status rc = sort_lines(&cells->latitude, SLAB_CELLS_MAX_LATITUDE, &parallels, err);
    if (rc == SLAB_OK)
        rc = sort_lines(&cells->longitude, SLAB_CELLS_MAX_LONGITUDE, &meridians, err);
    if (rc == SLAB_OK && parallels.count && meridians.count)
        search(cells, &parallels, &meridians, points, matches);
    slab_free(parallels.items);
    slab_free(meridians.items);
    return rc;
}
