/* Tying the Zarr arrays of an index file or a pickle to the labels that it holds for them. */
#ifndef SLAB_EXPORT_STORE_LABELS_H
#define SLAB_EXPORT_STORE_LABELS_H

#include "read/read.h"

/* Gives a labels_hash to the maps of `copy` that lack one. `copy` is what slab_inline_coordinates
 * made of `original`. SLAB_ERR_CHANGED if the labels are no longer those that opening found. */
SLAB_CHECK slab_status slab_store_labels_record(const slab_engine *engine,
                                                const slab_manifest *original, slab_manifest *copy,
                                                slab_error *err);

#endif
