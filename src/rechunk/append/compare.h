/* Comparing the steps that a target already has with those of the sources. */
#ifndef SLAB_RECHUNK_APPEND_COMPARE_H
#define SLAB_RECHUNK_APPEND_COMPARE_H

#include "rechunk/append/append.h"

/* SLAB_ERR_EXISTS unless the target has the sources' own values for each step that is to be
 * compared. */
SLAB_CHECK slab_status slab_append_compare(const slab_append *append, const slab_writer *writer,
                                           slab_error *err);

#endif
