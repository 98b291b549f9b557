/* The cell of a grid that is nearest to each point on the sphere. */
#ifndef SLAB_SELECT_LOCATE_H
#define SLAB_SELECT_LOCATE_H

#include "select/grid.h"

/* Sets the grid's `positions`. A point that is outside the grid, or if the scope has a tolerance
 * farther than so many degrees from its cell, is SLAB_ERR_INDEX. */
SLAB_CHECK slab_status slab_grid_locate(const slab_select_scope *scope, slab_grid *grid,
                                        const slab_points *points, slab_error *err);

#endif
