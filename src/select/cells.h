/* Where the cells of a grid are, for the searches of regular.c and irregular.c. */
#ifndef SLAB_SELECT_CELLS_H
#define SLAB_SELECT_CELLS_H

#include "select/grid.h"

/* The stored values of a latitude or longitude. */
typedef struct slab_cells_axis {
    const slab_var *var;
    void *values;
    double degrees; /* in one of its units */
} slab_cells_axis;

typedef struct slab_cells {
    const slab_grid *grid;
    slab_cells_axis latitude;
    slab_cells_axis longitude;
} slab_cells;

/* What a search finds for one point. */
typedef struct slab_cells_match {
    bool found; /* false if no cell has a place */
    bool inside;
    int64_t position[2];
    double latitude; /* of the cell */
    double longitude;
} slab_cells_match;

/* In degrees; NaN where it is missing, or past `limit` as fill values are. */
static inline double slab_cells_degrees(const slab_cells_axis *axis, size_t index, double limit)
{
    slab_number number = slab_number_at(axis->var, axis->values, index);
    double degrees = number.real * axis->degrees;
    return !number.missing && degrees >= -limit && degrees <= limit ? degrees : __builtin_nan("");
}

#define SLAB_CELLS_MAX_LATITUDE 90.001
#define SLAB_CELLS_MAX_LONGITUDE 720

#endif
