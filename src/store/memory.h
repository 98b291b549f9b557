/* A store of one object, whose bytes are in memory. Its name is their hash. */
#ifndef SLAB_STORE_MEMORY_H
#define SLAB_STORE_MEMORY_H

#include "store/backend.h"

extern const slab_store_ops slab_memory_store_ops;

#endif
