/* Keeping a target's journal true after an append. */
#ifndef SLAB_RECHUNK_APPEND_JOURNAL_H
#define SLAB_RECHUNK_APPEND_JOURNAL_H

#include "rechunk/append/append.h"

/* Adds the new chunks to those that the target's journal knows, if it has one. */
SLAB_CHECK slab_status slab_append_update_journal(const slab_append *append,
                                                  const slab_writer *writer, slab_error *err);

#endif
