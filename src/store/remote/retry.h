/* What to do after an attempt: finish, follow, renew credentials, wait and retry, or give up. */
#ifndef SLAB_STORE_REMOTE_RETRY_H
#define SLAB_STORE_REMOTE_RETRY_H

#include "store/remote/call.h"

/* After an attempt: a failure, or success with the call's stage set to free or due. */
SLAB_CHECK slab_status slab_remote_classify_reply(slab_remote_call *call, slab_error *err);

#endif
