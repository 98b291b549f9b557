/* Whether a Zarr array still has the metadata that a part was made from. */
#ifndef SLAB_FORMAT_ZARR_UNCHANGED_H
#define SLAB_FORMAT_ZARR_UNCHANGED_H

#include "manifest/manifest.h"

/* As in slab_loaders. */
SLAB_CHECK slab_status slab_zarr_unchanged(const slab_io *io, slab_pool *pool,
                                           const slab_part *part, slab_error *err);

#endif
