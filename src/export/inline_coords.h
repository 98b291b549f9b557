/* Putting the values of coordinates into a manifest, so that it can be shown and selected from
 * where its sources cannot be seen. */
#ifndef SLAB_EXPORT_INLINE_COORDS_H
#define SLAB_EXPORT_INLINE_COORDS_H

#include "read/read.h"

/* An unsealed copy of `manifest` whose small coordinates are held in blobs. A coordinate that
 * cannot be read is an error if `problem` is NULL; otherwise it stays as it is, and `*problem`
 * tells of one such, or has the code SLAB_OK. */
SLAB_CHECK slab_status slab_inline_coordinates(const slab_engine *engine,
                                               const slab_manifest *manifest, slab_error *problem,
                                               slab_manifest **out, slab_error *err);

/* Whether the part's chunks are all in its blob and refer to nothing outside it. */
bool slab_part_is_inline(const slab_part *part);

#endif
