/* From a branch, tag or snapshot to a snapshot's ID. */
#ifndef SLAB_FORMAT_ICECHUNK_REPOSITORY_H
#define SLAB_FORMAT_ICECHUNK_REPOSITORY_H

#include "format/icechunk/icechunk.h"

/* Appends the ID's letters, and the repository's containers to `rules`. The status is that of
 * slab_format_other if the source is no repository. */
SLAB_CHECK slab_status slab_icechunk_resolve(const slab_format_request *request, slab_buf *id,
                                             slab_buf *rules, slab_error *err);

#endif
