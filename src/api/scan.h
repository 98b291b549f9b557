/* What the public functions that scan have in common. */
#ifndef SLAB_API_SCAN_H
#define SLAB_API_SCAN_H

#include "scan/view.h"

/* A caller's request as a view, with the engine of its array. */
SLAB_CHECK slab_status slab_view_import(const slab_request *request, const slab_engine **engine,
                                        slab_scan_view *view, slab_error *err);

#endif
