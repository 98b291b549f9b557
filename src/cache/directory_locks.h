/* The directory tier's folder and its locks.
 *
 * Each user has a private folder in `cache_dir`. It holds a file for each unit and a ledger. The
 * ledger stores the bytes in use, and ranges of it are locked: its first byte to add or remove a
 * unit, and a byte chosen by the key to claim one. The locks belong to an open file, so the system
 * ends them with their process. */
#ifndef SLAB_CACHE_DIRECTORY_LOCKS_H
#define SLAB_CACHE_DIRECTORY_LOCKS_H

#include "cache/shared.h"

typedef struct slab_folder slab_folder;

/* Without `create`, `*out` is NULL if `dir` exists but has no folder of this user. */
SLAB_CHECK slab_status slab_folder_open(const char *dir, bool create, slab_folder **out,
                                        slab_error *err);
void slab_folder_close(slab_folder *folder);
/* If the folder or its ledger has been removed, makes it again. Other threads may be using it. */
SLAB_CHECK slab_status slab_folder_mend(slab_folder *folder, slab_error *err);
int slab_folder_fd(const slab_folder *folder);
int slab_folder_ledger_fd(const slab_folder *folder);

/* The lock for adding and removing units, against threads and processes. Waits a few seconds. */
SLAB_CHECK slab_status slab_folder_lock(slab_folder *folder, slab_error *err);
void slab_folder_unlock(slab_folder *folder);

slab_grant slab_folder_claim(slab_folder *folder, slab_hash key);
void slab_folder_unclaim(slab_folder *folder, slab_hash key);
bool slab_folder_is_taken(slab_folder *folder, slab_hash key);

#endif
