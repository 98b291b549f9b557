/* One writer for each target.
 *
 * On a file system this is a POSIX lock, which ends with its process and which a forked worker does
 * not inherit. In an object store it is a lease: an object that its holder keeps rewriting, and
 * that another writer takes over once it has seen it stand still for the lease's time. */
#ifndef SLAB_RECHUNK_TARGET_LOCK_H
#define SLAB_RECHUNK_TARGET_LOCK_H

#include "store/store.h"

typedef struct slab_lock slab_lock;

/* Locks the object "lock" in `folder`. SLAB_ERR_EXISTS if a living writer has it. `io` must outlive
 * the lock. */
SLAB_CHECK slab_status slab_lock_take(const slab_io *io, const char *folder, double lease,
                                      const slab_warner *warner, slab_lock **out, slab_error *err);
/* Fails if the lease has passed to another writer. Harmless on NULL. */
SLAB_CHECK slab_status slab_lock_check(slab_lock *lock, slab_error *err);
/* Removes the lock, and its folder if that is then empty. Harmless on NULL. */
void slab_lock_release(slab_lock *lock);

/* A number that no other process or call has. */
uint64_t slab_unique_number(void);

#endif
