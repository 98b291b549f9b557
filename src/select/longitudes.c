#include "select/longitudes.h"

#include "base/mem.h"
#include "cf/axes.h"
#include "select/interval.h"

#include <math.h>
#include <stdlib.h>

/* Degrees by which two float32 values for one meridian may differ. */
#define ROUNDING 4e-5

typedef struct cell {
    double longitude; /* in the range's convention */
    uint32_t position;
    int32_t turns;
} cell;

typedef struct cell_list {
    cell *items;
    size_t count;
    size_t capacity;
} cell_list;

bool slab_longitudes_held(const slab_coordinate *coordinate)
{
    return !coordinate->dated && slab_var_is_longitude(coordinate->var) &&
           slab_var_degrees(coordinate->var) == 1;
}

slab_status slab_longitudes_add_value(slab_lookup *self, double value, slab_error *err)
{
    size_t before = self->found.count;
    for (int turns = -1; turns <= 1 && self->found.count == before; turns += 2) {
        slab_lookup_interval other = slab_lookup_interval_of_real(self, value + 360 * turns);
        SLAB_TRY(slab_lookup_interval_add(self, &other, &other, err));
    }
    return SLAB_OK;
}

/* Adds the cells that `turns` bring into the range. */
static slab_status collect(slab_lookup *self, double west, double east, int turns, cell_list *cells,
                           slab_error *err)
{
    slab_lookup_interval from = slab_lookup_interval_of_real(self, west - 360 * turns);
    slab_lookup_interval to = slab_lookup_interval_of_real(self, east - 360 * turns);
    size_t before = self->found.count;
    SLAB_TRY(slab_lookup_interval_add(self, &from, &to, err));
    SLAB_TRY(slab_grow((void *)&cells->items, &cells->capacity,
                       cells->count + self->found.count - before, sizeof(cell), err));
    for (size_t i = before; i < self->found.count; i++) {
        size_t position = (size_t)self->found.items[i];
        double longitude = slab_coordinate_number(&self->coordinate, position).real + 360 * turns;
        cells->items[cells->count++] = (cell){longitude, (uint32_t)position, turns};
    }
    self->found.count = before;
    return SLAB_OK;
}

static int compare_cells(const void *left, const void *right)
{
    const cell *a = left, *b = right;
    if (a->longitude != b->longitude) return a->longitude < b->longitude ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

/* Sorts the cells of an axis from west to east, and keeps one for each meridian: a grid may repeat
 * its first columns at its end. */
static void keep_each_meridian_once(cell_list *cells)
{
    qsort(cells->items, cells->count, sizeof(cell), compare_cells);
    size_t kept = 0;
    for (size_t i = 0; i < cells->count; i++) {
        cell next = cells->items[i], *last = &cells->items[kept - (kept > 0)];
        if (!kept || next.turns == last->turns || next.longitude - last->longitude > ROUNDING)
            cells->items[kept++] = next;
        else if (abs(next.turns) < abs(last->turns))
            *last = next;
    }
    cells->count = kept;
}

/* Whether a cell is among them that the range would not take as it is stored. */
static bool has_turned_cell(const cell_list *cells, double west, double east)
{
    for (const cell *c = cells->items; c < cells->items + cells->count; c++) {
        double stored = c->longitude - 360 * c->turns;
        if (c->turns && (stored < west || stored > east)) return true;
    }
    return false;
}

static slab_status add_cells(slab_lookup *self, double west, double east, bool crosses,
                             cell_list *cells, bool *added, slab_error *err)
{
    /* A range of a whole turn or more has each cell once, counted from its western end. */
    double last = east - west >= 360 ? west + 360 - 2 * ROUNDING : east;
    for (int turns = -SLAB_LONGITUDES_TURNS; turns <= SLAB_LONGITUDES_TURNS; turns++)
        SLAB_TRY(collect(self, west, last, turns, cells, err));
    bool axis = slab_var_is_index(self->coordinate.var) ||
                slab_coordinate_direction(&self->coordinate) != 0;
    if (axis && cells->count) keep_each_meridian_once(cells);
    *added = crosses || (cells->count && has_turned_cell(cells, west, east));
    if (!*added) return SLAB_OK;
    if (!self->turns && !(self->turns = slab_calloc(self->coordinate.count, sizeof *self->turns)))
        return slab_fail_memory(err);
    size_t before = self->found.count;
    for (size_t i = 0; i < cells->count; i++) {
        self->turns[cells->items[i].position] = cells->items[i].turns;
        SLAB_TRY(slab_positions_add(&self->found, cells->items[i].position, err));
    }
    if (!axis) slab_positions_sort(&self->found, before);
    return SLAB_OK;
}

slab_status slab_longitudes_add_range(slab_lookup *self, const slab_lookup_term *term, bool *added,
                                      slab_error *err)
{
    double from, to;
    *added = false;
    if (!slab_value_real(&term->from, &from) || !slab_value_real(&term->to, &to) ||
        fmax(fabs(from), fabs(to)) > 360 * SLAB_LONGITUDES_TURNS)
        return SLAB_OK;
    /* From high to low is the way that a slice runs through longitudes that fall. */
    bool runs_down =
        term->typed && (slab_coordinate_direction(&self->coordinate) < 0) != (term->step < 0);
    bool crosses = from - to > 180 && from - to < 360 && !runs_down;
    if (crosses && from > 180)
        from -= 360;
    else if (crosses)
        to += 360;
    cell_list cells = {0};
    slab_status rc = add_cells(self, fmin(from, to), fmax(from, to), crosses, &cells, added, err);
    slab_free(cells.items);
    return rc;
}
