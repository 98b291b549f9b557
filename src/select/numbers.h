/* Terms in a coordinate of numbers, durations or dates. */
#ifndef SLAB_SELECT_NUMBERS_H
#define SLAB_SELECT_NUMBERS_H

#include "select/lookup.h"

/* Adds the positions that match, if any do. */
SLAB_CHECK slab_status slab_numbers_add(slab_lookup *self, const slab_lookup_term *term,
                                        slab_error *err);

#endif
