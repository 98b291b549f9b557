/* Listing remote folders, page by page, and removing what they hold. */
#ifndef SLAB_STORE_REMOTE_LIST_H
#define SLAB_STORE_REMOTE_LIST_H

#include "store/store.h"

slab_status slab_remote_list(const slab_io *io, const char *url, const char *start, bool recursive,
                             slab_listing *out, slab_error *err);
slab_status slab_remote_list_first(const slab_io *io, const char *url, size_t most,
                                   slab_listing *out, slab_error *err);
slab_status slab_remote_remove(const slab_io *io, const char *url, bool tree, slab_error *err);

#endif
