/* The weights of slab_statistics: a variable that is named, or each variable's own latitude. */
#ifndef SLAB_API_STATISTICS_WEIGHTS_H
#define SLAB_API_STATISTICS_WEIGHTS_H

#include "read/read.h"
#include "select/subset.h"

/* Whether `taken` gives weights, and so is not reduced. `name` is the option. */
bool slab_statistics_is_weights(const char *name, const slab_subset_var *taken);
/* `*out` is NULL if `name` is "coslat" and `taken` has no latitude. */
SLAB_CHECK slab_status slab_statistics_weights_for(const slab_subset *subset, const char *name,
                                                   const slab_subset_var *taken,
                                                   const slab_subset_var **out, slab_error *err);
/* Reads them with their axes in the order of `taken`'s, and 0 where they are missing. `shape`
 * receives for each axis of `taken` 1 or its length. */
SLAB_CHECK slab_status slab_statistics_weights_read(const slab_engine *engine,
                                                    const slab_subset *subset, const char *name,
                                                    const slab_subset_var *weights,
                                                    const slab_subset_var *taken, slab_arena *arena,
                                                    double **out, int64_t *shape, slab_error *err);

#endif
