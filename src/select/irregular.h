/* The nearest cells of a curvilinear or unstructured grid, through a spatial index. */
#ifndef SLAB_SELECT_IRREGULAR_H
#define SLAB_SELECT_IRREGULAR_H

#include "select/cells.h"

/* Fills one match for each point. */
SLAB_CHECK slab_status slab_cells_search_irregular(const slab_cells *cells,
                                                   const slab_points *points,
                                                   slab_cells_match *matches, slab_error *err);

#endif
