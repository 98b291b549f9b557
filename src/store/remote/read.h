/* The remote store: reading its objects, and the table of its operations. */
#ifndef SLAB_STORE_REMOTE_READ_H
#define SLAB_STORE_REMOTE_READ_H

#include "store/backend.h"

extern const slab_store_ops slab_remote_ops;

#endif
