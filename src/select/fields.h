/* Terms that are values of a field of dates, such as time.month. They keep the steps that match any
 * of them, in stored order. */
#ifndef SLAB_SELECT_FIELDS_H
#define SLAB_SELECT_FIELDS_H

#include "select/lookup.h"

SLAB_CHECK slab_status slab_fields_add(slab_lookup *self, const slab_lookup_term *term,
                                       slab_error *err);
/* Adds the positions. */
SLAB_CHECK slab_status slab_fields_finish(slab_lookup *self, slab_error *err);

#endif
