/* Making folders, and making their names last. */
#ifndef SLAB_BASE_FOLDERS_H
#define SLAB_BASE_FOLDERS_H

#include <stdbool.h>
#include <sys/types.h>

/* Each returns 0 or an errno. It cuts the absolute `path` short while it works, and mends it. */

/* As mkdir -p. With `sync`, the names are on disk when it returns. */
int slab_folders_make(char *path, mode_t mode, bool sync);
/* The same for the folder that holds `path`. */
int slab_folders_make_parent(char *path, mode_t mode, bool sync);
int slab_folders_sync_parent(char *path);

#endif
