/* The store that an overwrite replaces, and how the new one keeps clear of it until the swap. */
#ifndef SLAB_RECHUNK_TARGET_OLD_STORE_H
#define SLAB_RECHUNK_TARGET_OLD_STORE_H

#include "rechunk/target/nodes.h"
#include "rechunk/writer.h"

/* Finds the nodes of the store whose keys are `keys`: those that groups lead to from the root. */
SLAB_CHECK slab_status slab_old_store_nodes(const slab_writer *writer, const slab_listing *keys,
                                            slab_target_nodes *out, slab_error *err);
/* Lists the target for that. */
SLAB_CHECK slab_status slab_old_store_read(const slab_writer *writer, slab_target_nodes *out,
                                           slab_error *err);

/* Gives each output keys that the old store does not use. SLAB_ERR_EXISTS if a file that is not the
 * old store's is where the new one needs to be. */
SLAB_CHECK slab_status slab_old_store_avoid(slab_writer *writer, slab_error *err);
/* Whether the outputs' keys are still unused by `old`. */
bool slab_old_store_avoided(const slab_writer *writer, const slab_target_nodes *old);

#endif
