/* Data types in the JSON of Zarr's metadata. */
#ifndef SLAB_RECHUNK_DATA_TYPE_H
#define SLAB_RECHUNK_DATA_TYPE_H

#include "base/bytes.h"
#include "manifest/manifest.h"

/* `fields` are those of a variable's storage, or NULL. False if the format has no such record. */
bool slab_zarr_put_type(slab_buf *out, slab_dtype type, const char *fields, int zarr_format);
/* The same as a failure that names the variable. */
SLAB_CHECK slab_status slab_zarr_check_type(const slab_var *var, int zarr_format, slab_error *err);

#endif
