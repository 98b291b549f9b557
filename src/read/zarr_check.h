/* Whether a Zarr array still has the metadata that it was opened with. Chunks do not say how they
 * were encoded, so those of a rewritten array might decode to wrong values.
 *
 * A disk is asked after every read: for the versions of the array's documents, and if those are new
 * for their content. A server is asked while an opening fetches its first chunk, and again whenever
 * a chunk is younger than the last answer, before that chunk is used or cached. Where replies have
 * no Last-Modified, an answer is good for a few seconds. */
#ifndef SLAB_READ_ZARR_CHECK_H
#define SLAB_READ_ZARR_CHECK_H

#include "read/internal.h"

/* Each does nothing unless the part is a Zarr array in a store, and fails with SLAB_ERR_CHANGED. A
 * store may have consolidated metadata alone, so a document that is absent is no failure. They may
 * be called holding memory and claims, since they wait for neither. */

/* Before any chunk of the part is read. */
SLAB_CHECK slab_status slab_zarr_check_begin(slab_part_read *part_read, slab_error *err);
/* Before a remote chunk is fetched: has another task get the first answer meanwhile. */
SLAB_CHECK slab_status slab_zarr_check_fetching(slab_part_read *part_read, slab_error *err);
/* After bytes of a remote chunk have arrived. */
SLAB_CHECK slab_status slab_zarr_check_fetched(slab_part_read *part_read, slab_object *chunk,
                                               slab_error *err);
/* Looks at the store now. */
SLAB_CHECK slab_status slab_zarr_check_now(slab_part_read *part_read, slab_error *err);
/* The same for a remote store, but an absent document is SLAB_ERR_NOT_FOUND. */
SLAB_CHECK slab_status slab_zarr_check_exists(slab_part_read *part_read, slab_error *err);

#endif
