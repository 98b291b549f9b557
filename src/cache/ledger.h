/* Keeps the directory tier within its size.
 *
 * A unit is entered in the ledger before its file is made, and the file's name gives its full size.
 * So what a killed process left is counted and evicted like any other unit, and the ledger errs
 * only upwards. Each eviction counts the files afresh, as does a ledger that is damaged. */
#ifndef SLAB_CACHE_LEDGER_H
#define SLAB_CACHE_LEDGER_H

#include "cache/directory_locks.h"

typedef struct slab_ledger_file_name {
    char text[64];
} slab_ledger_file_name;

slab_ledger_file_name slab_ledger_name(slab_hash key, size_t size);
/* Where a unit of `size` bytes begins in its file, after the head. */

/* A hit marks a file as used if its last mark is this many seconds old. */
#define SLAB_LEDGER_MARK_AFTER 1

/* Removes a unit's file and frees its space. Returns 0 or an errno. */
int slab_ledger_remove(int folder_fd, const char *name);

/* Makes an empty file for a unit, in place of any it had, evicting the least recently used to stay
 * within `limit`. `*fd` is -1 if the unit could never fit. */
SLAB_CHECK slab_status slab_ledger_create(slab_directory_locks *folder, uint64_t limit,
                                          slab_hash key, size_t size, int *fd, slab_error *err);
SLAB_CHECK slab_status slab_ledger_usage(slab_directory_locks *folder, slab_cache_usage *usage,
                                         slab_error *err);
SLAB_CHECK slab_status slab_ledger_clear(slab_directory_locks *folder, slab_error *err);

#endif
