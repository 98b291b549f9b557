/* The hash of the sources that a journal of version 1 holds. */
#ifndef SLAB_RECHUNK_TARGET_SOURCES_V1_H
#define SLAB_RECHUNK_TARGET_SOURCES_V1_H

#include "rechunk/writer.h"

/* `*certain` is cleared if there are so many objects that it covers only a sample. */
SLAB_CHECK slab_status slab_sources_hash_v1(const slab_writer *writer, slab_hash *out,
                                            bool *certain, slab_error *err);

#endif
