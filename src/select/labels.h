/* Terms in a coordinate of text. */
#ifndef SLAB_SELECT_LABELS_H
#define SLAB_SELECT_LABELS_H

#include "select/lookup.h"

/* Adds the positions that match, if any do. */
SLAB_CHECK slab_status slab_labels_add(slab_lookup *self, const slab_lookup_term *term,
                                       slab_error *err);

#endif
