/* The dimension "point", which takes the place of a grid's dimensions. */
#ifndef SLAB_SELECT_POINT_AXIS_H
#define SLAB_SELECT_POINT_AXIS_H

#include "select/grid.h"

#define SLAB_POINT_DIM "point"

/* Zero-initialise; it is all in the scope's arena. */
typedef struct slab_point_axis {
    slab_points points; /* none if the selection has none */
    slab_grids grids;
    bool dropped;          /* it is one place that two indexers named */
    const slab_var *names; /* the coordinate of the dimension, or NULL */
} slab_point_axis;

/* Reads the selector's table, if it has one, for use on `vars`. */
SLAB_CHECK slab_status slab_point_axis_from_table(slab_point_axis *self,
                                                  const slab_select_scope *scope,
                                                  const slab_selector *selector,
                                                  const slab_var *const *vars, size_t var_count,
                                                  slab_error *err);
/* Where a grid is not regular, the nearest latitude and the nearest longitude are not those of one
 * cell. So two such indexers become a point, and are taken out of the list. */
SLAB_CHECK slab_status slab_point_axis_from_indexers(slab_point_axis *self,
                                                     const slab_select_scope *scope,
                                                     slab_indexer *indexers, size_t *count,
                                                     const slab_var *const *vars, size_t var_count,
                                                     slab_error *err);
/* Sets `index` and `dims` for those axes of `var` that are its grid's. `selected` tells which axes
 * indexers have taken. `*applied` is false if it has none of a grid. */
SLAB_CHECK slab_status slab_point_axis_apply(slab_point_axis *self, const slab_select_scope *scope,
                                             const slab_var *var, const bool *selected,
                                             slab_index *index, const char **dims, bool *applied,
                                             slab_error *err);

#endif
