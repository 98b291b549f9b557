/* Uploading an object in parts. */
#ifndef SLAB_STORE_REMOTE_UPLOAD_H
#define SLAB_STORE_REMOTE_UPLOAD_H

#include "store/remote/call.h"

/* Objects longer than this go up in parts, side by side. */
#define SLAB_MULTIPART_THRESHOLD (32 * SLAB_MIB)

size_t slab_remote_upload_part_count(const slab_remote_call *whole);
/* Sends the body of `whole` in parts. `name` makes the query of a part; `finish` may be NULL. */
SLAB_CHECK slab_status slab_remote_upload_parts(
    const slab_remote_call *whole, void (*name)(void *arg, slab_remote_call *part),
    slab_status (*finish)(void *, slab_remote_call *, slab_error *), void *arg, slab_error *err);

#endif
