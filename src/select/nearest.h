/* The stored number or date that is nearest to one that is not stored. */
#ifndef SLAB_SELECT_NEAREST_H
#define SLAB_SELECT_NEAREST_H

#include "select/interval.h"

/* Adds one position by the lookup's method, unless none is on that side. `own` is the interval of
 * `value`. SLAB_ERR_INDEX if it is farther than the tolerance. */
SLAB_CHECK slab_status slab_nearest_add(slab_lookup *self, const slab_value *value,
                                        const slab_lookup_interval *own, slab_error *err);

#endif
