/* Listing local folders, and telling what is absent from what is broken. */
#ifndef SLAB_STORE_LOCAL_LIST_H
#define SLAB_STORE_LOCAL_LIST_H

#include "store/store.h"

/* Fails unless the errno `number` means that nothing is at `path`, and no broken link leads there.
 */
SLAB_CHECK slab_status slab_local_check_absent(const char *path, int number, slab_error *err);
/* Appends all below a folder, each folder before what it holds, following no symbolic link. */
slab_status slab_local_walk(const char *path, slab_listing *out, slab_error *err);
slab_status slab_local_list(const slab_io *io, const char *url, const char *start, bool recursive,
                            slab_listing *out, slab_error *err);

#endif
