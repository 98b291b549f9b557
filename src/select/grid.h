/* The horizontal grids of variables, and the cells in them that are nearest to points.
 *
 * A grid is regular if its latitude and longitude each have a dimension of their own, curvilinear
 * if they share two, and unstructured if they share one. */
#ifndef SLAB_SELECT_GRID_H
#define SLAB_SELECT_GRID_H

#include "select/indexer.h"
#include "select/points.h"

typedef struct slab_grid {
    const slab_var *latitude;
    const slab_var *longitude;
    int rank;
    const char *dims[2];
    int64_t shape[2];
    int64_t *positions[2]; /* of each point's cell along `dims`, once located */
} slab_grid;

/* The grids that some variables lie on. Zero-initialise; it is all in the scope's arena. */
typedef struct slab_grids {
    slab_grid *items;
    size_t count;
    const slab_var **axes; /* the manifest's latitudes and longitudes */
    size_t axis_count;
} slab_grids;

/* If none of `vars` has a grid, gives the first of the manifest, so that a coordinate can be
 * selected alone. */
SLAB_CHECK slab_status slab_grids_find(const slab_select_scope *scope, const slab_var *const *vars,
                                       size_t count, slab_grids *out, slab_error *err);
/* The variable's own grid, or else the first with one of its dimensions, or NULL. */
slab_grid *slab_grids_of(const slab_select_scope *scope, const slab_grids *grids,
                         const slab_var *var);
bool slab_grid_is_regular(const slab_grid *grid);

#endif
