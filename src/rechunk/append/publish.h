/* Putting what an append has written into its target. */
#ifndef SLAB_RECHUNK_APPEND_PUBLISH_H
#define SLAB_RECHUNK_APPEND_PUBLISH_H

#include "rechunk/append/append.h"

/* The chunks, which are on disk when it returns. */
SLAB_CHECK slab_status slab_append_publish_chunks(const slab_append *append,
                                                  const slab_writer *writer, slab_error *err);
/* Adds them to those that the target's journal knows, if it has one. */
SLAB_CHECK slab_status slab_append_publish_journal(const slab_append *append,
                                                   const slab_writer *writer, slab_error *err);

#endif
