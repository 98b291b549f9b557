/* Writing and removing the files of a target, in an order that keeps it whole or unopenable. */
#ifndef SLAB_RECHUNK_TARGET_FILES_H
#define SLAB_RECHUNK_TARGET_FILES_H

#include "rechunk/metadata.h"
#include "rechunk/writer.h"

bool slab_target_is_swap_file(const char *key);

/* All the target's keys, but those in the work folder. */
SLAB_CHECK slab_status slab_target_list(const slab_writer *writer, slab_listing *out,
                                        slab_error *err);

SLAB_CHECK slab_status slab_target_put_document(const slab_writer *writer,
                                                const struct slab_document *document, bool sync,
                                                slab_error *err);
/* Those of arrays and inner groups and then, once they are on disk, the root's. */
SLAB_CHECK slab_status slab_target_put_documents(const slab_writer *writer,
                                                 const slab_documents *documents, slab_error *err);

/* Removes the keys that `picks` does, partial files, and the folders that this empties. Documents
 * go before chunks, and the root's first. `picks` may be NULL. */
SLAB_CHECK slab_status slab_target_remove(const slab_writer *writer,
                                          bool (*picks)(const void *arg, const char *key),
                                          const void *arg, slab_error *err);
/* Removes the scratch, and all in the work folder but the lock and an overwrite's journal and
 * chunks. */
SLAB_CHECK slab_status slab_target_tidy(const slab_writer *writer, slab_error *err);

#endif
