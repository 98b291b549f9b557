/* Longitudes lie on a circle, so they may be asked for in either convention and across the seam. */
#ifndef SLAB_SELECT_LONGITUDES_H
#define SLAB_SELECT_LONGITUDES_H

#include "select/lookup.h"

/* Stored longitudes are taken to lie within so many turns of zero. */
#define SLAB_LONGITUDES_TURNS 2

/* Whether the coordinate is of longitudes in degrees. */
bool slab_longitudes_held(const slab_coordinate *coordinate);
/* Adds the positions of `value` in another convention. */
SLAB_CHECK slab_status slab_longitudes_add_value(slab_lookup *self, double value, slab_error *err);
/* Adds a range with two ends and sets the lookup's `turns`, unless it means the same as it would
 * among other numbers. */
SLAB_CHECK slab_status slab_longitudes_add_range(slab_lookup *self, const slab_lookup_term *term,
                                                 bool *added, slab_error *err);

#endif
