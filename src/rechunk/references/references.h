/* A dataset as kerchunk's references: Zarr 2 metadata over the chunks that its sources have. */
#ifndef SLAB_RECHUNK_REFERENCES_REFERENCES_H
#define SLAB_RECHUNK_REFERENCES_REFERENCES_H

#include "read/read.h"

/* Appends a JSON document of version 1. */
SLAB_CHECK slab_status slab_references_put_json(const slab_engine *engine,
                                                const slab_manifest *manifest, slab_buf *out,
                                                slab_error *err);
/* As slab_dataset_references. */
SLAB_CHECK slab_status slab_references_visit(const slab_engine *engine,
                                             const slab_manifest *manifest, size_t record_size,
                                             slab_references_fn visit, void *arg,
                                             slab_buf *metadata, slab_error *err);

#endif
