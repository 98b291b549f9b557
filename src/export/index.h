/* Writing .slab index files; format/slab/index_file.h reads them. */
#ifndef SLAB_EXPORT_INDEX_H
#define SLAB_EXPORT_INDEX_H

#include "read/read.h"

/* `target` is a path or URL as the user wrote it. It must be absent, empty or an index file.
 * `compared` is as in slab_dataset. */
SLAB_CHECK slab_status slab_index_file_write(const slab_engine *engine,
                                             const slab_manifest *manifest, bool compared,
                                             const char *target, slab_error *err);

#endif
