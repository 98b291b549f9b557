/* Telling the infinities that a cast to a narrow float made from those that the source has. */
#ifndef SLAB_SCAN_OVERFLOW_H
#define SLAB_SCAN_OVERFLOW_H

#include "scan/view.h"

/* For a view whose positions are single elements. Gives the first value of a box that is too large
 * for the view's type, or 0 if none is. `values` is the box as loaded. If it holds an infinity, it
 * is borrowed to read the source's own values, and then loaded again. */
SLAB_CHECK slab_status slab_scan_find_overflow(const slab_engine *engine,
                                               const slab_scan_view *view, const slab_box *box,
                                               void *values, double *found, slab_error *err);

#endif
