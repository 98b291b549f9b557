/* A folder that is not itself a source stands for the sources directly in it. */
#ifndef SLAB_FORMAT_FOLDER_H
#define SLAB_FORMAT_FOLDER_H

#include "store/store.h"

/* Replaces each such folder among `urls` by its sources, and warns of others that it leaves out.
 * Telling a remote folder from a store takes a request, so that is done only if `remote`. Sets
 * `*expanded` if there was any. */
SLAB_CHECK slab_status slab_folder_expand(const slab_io *io, const slab_warner *warner, bool remote,
                                          slab_listing *urls, bool *expanded, slab_error *err);

/* Looks briefly for a source that the folder `url` holds but does not stand for: one in a
 * subfolder, or one whose name has no known extension. `glob` receives a pattern that would match
 * it, or stays empty. */
SLAB_CHECK slab_status slab_folder_find_others(const slab_io *io, const char *url,
                                               const slab_listing *names, slab_buf *glob,
                                               slab_error *err);

/* Asks `detect` about a file's first bytes. What cannot be read is left for opening to report. */
SLAB_CHECK slab_status slab_folder_sample(const slab_io *io, const char *url,
                                          bool (*detect)(const uint8_t *head, size_t size),
                                          bool *found, slab_error *err);

#endif
