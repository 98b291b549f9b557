/* Building a listing. */
#ifndef SLAB_STORE_LISTING_H
#define SLAB_STORE_LISTING_H

#include "store/store.h"

/* Appends "<folder>/<name>", or `name` alone if `folder` is NULL. */
SLAB_CHECK slab_status slab_listing_add(slab_listing *listing, const char *folder, const char *name,
                                        bool is_folder, slab_error *err);
/* Sorts the items from `first` on and drops repeats. A name that is both is a folder. */
void slab_listing_sort(slab_listing *listing, size_t first);
void slab_listing_drop_folders(slab_listing *listing, size_t first);

#endif
