/* Writing and removing files. */
#ifndef SLAB_STORE_LOCAL_WRITE_H
#define SLAB_STORE_LOCAL_WRITE_H

#include "store/store.h"

slab_status slab_local_put(const slab_io *io, const char *url, const slab_put *put,
                           slab_error *err);
slab_status slab_local_copy(const slab_io *io, const char *from, const char *to, slab_error *err);
slab_status slab_local_remove(const slab_io *io, const char *url, bool tree, slab_error *err);

#endif
