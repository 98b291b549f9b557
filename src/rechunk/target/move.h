/* Taking an overwrite's chunks from one key to another. Each step may be repeated, and what it did
 * is on disk when it returns. */
#ifndef SLAB_RECHUNK_TARGET_MOVE_H
#define SLAB_RECHUNK_TARGET_MOVE_H

#include "rechunk/target/nodes.h"
#include "rechunk/writer.h"

/* From the work folder into the target. In a bucket they are written there to begin with. */
SLAB_CHECK slab_status slab_move_staged(const slab_writer *writer, slab_error *err);
/* Gives each chunk of `from` its key in `to` as well. */
SLAB_CHECK slab_status slab_move_copy_chunks(const slab_writer *writer,
                                             const slab_target_nodes *from,
                                             const slab_target_nodes *to, slab_error *err);

#endif
