/* Making outputs fit the arrays of a store that exists. */
#ifndef SLAB_RECHUNK_APPEND_CONFORM_H
#define SLAB_RECHUNK_APPEND_CONFORM_H

#include "rechunk/append/append.h"

/* Gives each output along the dimension the store's type, packing, chunks and codecs, and drops the
 * others once their coordinates are seen to agree. SLAB_ERR_COMBINE names what does not fit. */
SLAB_CHECK slab_status slab_append_conform(const slab_append *append, slab_writer *writer,
                                           slab_error *err);

#endif
