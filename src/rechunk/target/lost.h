/* Finding chunks that a finished target has lost. Zarr reads an absent chunk as fill, so only the
 * journal can tell. */
#ifndef SLAB_RECHUNK_TARGET_LOST_H
#define SLAB_RECHUNK_TARGET_LOST_H

#include "read/read.h"

/* What has been read of the journals of some stores. Zero-initialise. */
typedef struct slab_target_records {
    struct slab_target_nodes *items;
    size_t count;
    size_t capacity;
    slab_dict by_url;
} slab_target_records;

/* SLAB_ERR_NOT_FOUND if a chunk has gone that a rechunk stored for `var`. */
SLAB_CHECK slab_status slab_target_check_lost(const slab_engine *engine,
                                              const slab_manifest *manifest, const slab_var *var,
                                              slab_target_records *records, slab_error *err);
void slab_target_records_release(slab_target_records *records);

#endif
