/* The instants that stored times were meant to be, for selecting, grouping and showing them. */
#ifndef SLAB_CF_INSTANTS_H
#define SLAB_CF_INSTANTS_H

#include "cf/values.h"

/* The instant that element `index` was meant to be. A float32 may be minutes off, so this is the
 * roundest time that is stored as it. False like slab_number_instant. */
bool slab_time_at(const slab_var *var, const slab_time_frame *frame, const void *values,
                  size_t index, slab_instant *out);
/* What slab_time_at would give if `instant` were stored in the variable as a float32; if it holds
 * another type, `instant`. */
slab_instant slab_time_as_stored(const slab_var *var, const slab_time_frame *frame,
                                 slab_instant instant);

#endif
