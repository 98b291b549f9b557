/* A variable of a subset, as a scan sees it. */
#ifndef SLAB_SCAN_SUBSET_VIEW_H
#define SLAB_SCAN_SUBSET_VIEW_H

#include "scan/view.h"
#include "select/subset.h"

static inline void slab_scan_view_of_subset(slab_scan_view *view, const slab_manifest *manifest,
                                            const slab_subset_var *taken, bool decode)
{
    const slab_var *var = taken->var;
    *view = (slab_scan_view){.manifest = manifest,
                             .var = var,
                             .rank = taken->rank,
                             .decode = decode,
                             .type = decode && var->decode ? var->decode->type : var->type};
    for (int axis = 0; axis < var->rank; axis++) view->index[axis] = taken->index[axis];
    for (int axis = 0; axis < taken->rank; axis++) {
        view->axes[axis] = taken->axes[axis];
        view->shape[axis] = taken->shape[axis];
    }
}

#endif
