/* Giving a target's arrays their new length. Nothing else in its documents changes.
 *
 * Consolidated metadata goes first, in one write, and is marked as the only word on the store until
 * the arrays' own documents have followed. In a store that has none, the coordinate goes last, and
 * its length is what the next append starts from. */
#ifndef SLAB_RECHUNK_APPEND_RESIZE_H
#define SLAB_RECHUNK_APPEND_RESIZE_H

#include "rechunk/append/append.h"

SLAB_CHECK slab_status slab_append_resize(const slab_append *append, const slab_writer *writer,
                                          slab_error *err);

#endif
