/* Telling whether the objects that a rechunk reads have changed. */
#ifndef SLAB_RECHUNK_TARGET_SOURCES_H
#define SLAB_RECHUNK_TARGET_SOURCES_H

#include "rechunk/writer.h"

/* Hashes the present version of every object that holds selected values. `*certain` is cleared if a
 * server gives one that a rewrite might keep. SLAB_ERR_CHANGED if one differs from the dataset's.
 */
SLAB_CHECK slab_status slab_sources_hash(const slab_writer *writer, slab_hash *out, bool *certain,
                                         slab_error *err);

#endif
