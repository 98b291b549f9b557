/* The tier of `cache_dir`. */
#ifndef SLAB_CACHE_DIRECTORY_H
#define SLAB_CACHE_DIRECTORY_H

#include "cache/shared.h"

SLAB_CHECK slab_status slab_directory_new(const slab_cache_options *options, slab_shared **out,
                                          slab_error *err);

#endif
