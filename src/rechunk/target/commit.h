/* Making a target a Zarr store, once every task is finished. */
#ifndef SLAB_RECHUNK_TARGET_COMMIT_H
#define SLAB_RECHUNK_TARGET_COMMIT_H

#include "rechunk/writer.h"

/* SLAB_ERR_CHANGED if a source has changed since the first task. It may be repeated. */
SLAB_CHECK slab_status slab_writer_commit(slab_writer *writer, slab_error *err);

#endif
