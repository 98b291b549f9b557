/* The keys of one page of a listing. */
#ifndef SLAB_STORE_REMOTE_PAGE_H
#define SLAB_STORE_REMOTE_PAGE_H

#include "store/remote/call.h"

/* A key that ends in a slash is a folder. */
SLAB_CHECK slab_status slab_remote_page_add(slab_remote_page *page, const char *key,
                                            slab_error *err);

#endif
