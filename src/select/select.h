/* A selector, applied to the variables of a manifest.
 *
 * Each indexer is bound to a dimension (indexer.h) and looked up in its coordinate (lookup.h), once
 * for each group. Points replace the dimensions of a grid (point_axis.h). */
#ifndef SLAB_SELECT_SELECT_H
#define SLAB_SELECT_SELECT_H

#include "read/read.h"

typedef struct slab_select_plan slab_select_plan;

/* What is taken from one variable. Positions are never negative. */
typedef struct slab_select_result {
    const slab_var *var; /* to be read: the one asked for, or a copy with shifted longitudes */
    slab_index index[SLAB_MAX_RANK];
    /* Each axis's name in the result. NULL if it is dropped, or is pointwise with an earlier one.
     */
    const char *dims[SLAB_MAX_RANK];
} slab_select_result;

/* For use on `vars` and their coordinates. The plan and its results are in `arena`; what `selector`
 * points to must last until the last slab_select_apply. */
SLAB_CHECK slab_status slab_select_plan_new(const slab_engine *engine,
                                            const slab_manifest *manifest,
                                            const slab_selector *selector,
                                            const slab_var *const *vars, size_t var_count,
                                            slab_arena *arena, slab_select_plan **out,
                                            slab_error *err);
/* Reads the coordinates that it needs. Indexers of dimensions that `var` lacks are passed over. */
SLAB_CHECK slab_status slab_select_apply(slab_select_plan *plan, const slab_var *var,
                                         slab_select_result *out, slab_error *err);
/* Fails if an indexer, or the points, have applied to no variable so far. If only one was selected,
 * pass it as `only`, for the message. */
SLAB_CHECK slab_status slab_select_check_used(const slab_select_plan *plan, const slab_var *only,
                                              slab_error *err);
/* The names of the points, a variable that the manifest does not have; or NULL. */
const slab_var *slab_select_point_names(const slab_select_plan *plan);

#endif
