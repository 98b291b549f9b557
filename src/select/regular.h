/* The nearest cells of a regular grid, by a search along each axis. */
#ifndef SLAB_SELECT_REGULAR_H
#define SLAB_SELECT_REGULAR_H

#include "select/cells.h"

/* Fills one match for each point. */
SLAB_CHECK slab_status slab_cells_search_regular(const slab_cells *cells, const slab_points *points,
                                                 slab_cells_match *matches, slab_error *err);

#endif
