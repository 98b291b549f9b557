/* The store of local files. */
#ifndef SLAB_STORE_LOCAL_H
#define SLAB_STORE_LOCAL_H

#include "store/backend.h"

extern const slab_store_ops slab_local_ops;

#endif
