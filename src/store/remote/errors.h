/* What a server's error reply means, and what the user can do about it. */
#ifndef SLAB_STORE_REMOTE_ERRORS_H
#define SLAB_STORE_REMOTE_ERRORS_H

#include "store/remote/call.h"

/* The error for a reply that retrying will not mend, or SLAB_OK if the call may take it as success.
 */
SLAB_CHECK slab_status slab_remote_error(const slab_remote_call *call, slab_error *err);

#endif
