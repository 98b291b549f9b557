/* Longitudes and their bounds in the convention of the range that selected them. */
#ifndef SLAB_SELECT_SHIFT_H
#define SLAB_SELECT_SHIFT_H

#include "select/indexer.h"

/* If `var` is the longitude of `taken` or its bounds, makes a copy in memory with the turns added
 * along `axis`. Otherwise `*out` is `var`. */
SLAB_CHECK slab_status slab_select_shift(const slab_select_scope *scope,
                                         const slab_select_taken *taken, const slab_var *var,
                                         int axis, const slab_var **out, slab_error *err);

#endif
