/* Consolidated metadata is a copy, which writers may leave behind the documents it was made from.
 */
#ifndef SLAB_FORMAT_ZARR_CONSOLIDATED_H
#define SLAB_FORMAT_ZARR_CONSOLIDATED_H

#include "format/zarr/zarr.h"

/* Brings `copy` up to date with the nodes' `own` documents, which must outlive it. What is equal
 * keeps its order, so the dataset's digest does not depend on this check. */
SLAB_CHECK slab_status slab_zarr_consolidated_update(slab_zarr_tree *copy,
                                                     const slab_zarr_tree *own, slab_error *err);

#endif
