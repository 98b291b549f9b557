/* The directory tier's folder and its locks.
 *
 * Each user has a private folder in `cache_dir`. It holds a file for each unit and a ledger. The
 * ledger stores the bytes in use, and ranges of it are locked: its first byte to add or remove a
 * unit, and a byte chosen by the key to claim one. The locks belong to an open file, so the system
 * ends them with their process. */
#ifndef SLAB_CACHE_DIRECTORY_LOCKS_H
#define SLAB_CACHE_DIRECTORY_LOCKS_H

#include "cache/shared.h"

typedef struct slab_directory_locks slab_directory_locks;

/* Without `create`, `*out` is NULL if `dir` exists but has no folder of this user. */
SLAB_CHECK slab_status slab_directory_locks_open(const char *dir, bool create,
                                                 slab_directory_locks **out, slab_error *err);
void slab_directory_locks_close(slab_directory_locks *folder);
/* If the folder or its ledger has been removed, makes it again. Other threads may be using it. */
SLAB_CHECK slab_status slab_directory_locks_reopen(slab_directory_locks *folder, slab_error *err);
int slab_directory_folder_fd(const slab_directory_locks *folder);
int slab_directory_ledger_fd(const slab_directory_locks *folder);

/* The lock for adding and removing units, against threads and processes. Waits a few seconds. */
SLAB_CHECK slab_status slab_directory_lock(slab_directory_locks *folder, slab_error *err);
void slab_directory_unlock(slab_directory_locks *folder);

slab_shared_claim slab_directory_claim(slab_directory_locks *folder, slab_hash key);
void slab_directory_unclaim(slab_directory_locks *folder, slab_hash key);
bool slab_directory_is_taken(slab_directory_locks *folder, slab_hash key);

#endif
