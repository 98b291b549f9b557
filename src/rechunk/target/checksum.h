/* Checksums of what tasks write. They let the journal call a task finished without waiting for the
 * disk: after a crash, a task counts only if its bytes are read back the same.
 *
 * A task's checksum is the sum of those of its writes, each salted with its place. */
#ifndef SLAB_RECHUNK_TARGET_CHECKSUM_H
#define SLAB_RECHUNK_TARGET_CHECKSUM_H

#include "base/budget.h"
#include "store/store.h"

uint64_t slab_task_checksum(const struct slab_piece *pieces, size_t count, uint64_t salt);

/* Adds the checksum of a range of `object` to `*sum`, reading it through `buffer`. */
SLAB_CHECK slab_status slab_task_checksum_stored(slab_object *object, uint64_t offset,
                                                 uint64_t size, uint64_t salt,
                                                 const slab_workbuf *buffer, uint64_t *sum,
                                                 slab_error *err);

#endif
