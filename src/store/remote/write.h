/* Writing and copying remote objects. */
#ifndef SLAB_STORE_REMOTE_WRITE_H
#define SLAB_STORE_REMOTE_WRITE_H

#include "store/store.h"

slab_status slab_remote_put(const slab_io *io, const char *url, const slab_put *put,
                            slab_error *err);
slab_status slab_remote_copy(const slab_io *io, const char *from, const char *to, slab_error *err);

#endif
