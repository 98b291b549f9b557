/* Replacing a store so that it opens at every moment, as the old data or the new.
 *
 * A bucket cannot rename, and neither can a mount point be renamed, nor two folders be exchanged on
 * NFS. But everywhere one object is replaced atomically, readers take a root's zarr.json before any
 * other document, and that can hold all the metadata and choose each array's chunk keys. So:
 *
 *   SWAPPING  The new chunks lie beside the old, under keys that those do not use. One write of the
 *             root's zarr.json makes them the store. The inner documents follow, and the old
 * store's keys are removed. MOVING    The chunks are linked or copied to the usual keys of their
 * format, the documents are replaced by the final ones, and the temporary keys are removed.
 *
 * An array opened alone is whole throughout. While some arrays' own documents are old and others'
 * new, a node that no reader accepts stops those who list the store instead of reading its
 * root. Our own reader takes the root's word; see SLAB_ZARR_SWAP_MEMBER.
 *
 * The journal holds all that the swap needs, and each phase may be repeated, so any later rechunk
 * can finish it. */
#ifndef SLAB_RECHUNK_TARGET_SWAP_H
#define SLAB_RECHUNK_TARGET_SWAP_H

#include "rechunk/writer.h"

/* Once all chunks are written and on disk, enters the swap in the writer's journal. */
SLAB_CHECK slab_status slab_swap_begin(slab_writer *writer, slab_error *err);
/* Carries out the swap that `header` holds, and moves that on to DONE. SLAB_ERR_CHANGED if some of
 * its chunks have gone: the target is then the old store, or the rest of the new with no journal.
 */
SLAB_CHECK slab_status slab_swap_finish(const slab_writer *writer, slab_journal_header *header,
                                        slab_error *err);
/* Removes what an overwrite wrote before its swap. `body` is its journal's. */
SLAB_CHECK slab_status slab_swap_abandon(const slab_writer *writer, slab_cursor body,
                                         slab_error *err);

#endif
