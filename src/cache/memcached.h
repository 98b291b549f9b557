/* The tier of `memcached`. */
#ifndef SLAB_CACHE_MEMCACHED_H
#define SLAB_CACHE_MEMCACHED_H

#include "cache/shared.h"

SLAB_CHECK slab_status slab_memcached_new(const slab_cache_options *options, slab_shared **out,
                                          slab_error *err);

#endif
