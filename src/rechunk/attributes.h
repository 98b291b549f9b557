/* The attributes of a Zarr array or group, with those by which xarray finds dimensions and masks.
 */
#ifndef SLAB_RECHUNK_ATTRIBUTES_H
#define SLAB_RECHUNK_ATTRIBUTES_H

#include "rechunk/output.h"

void slab_zarr_put_dims(slab_buf *out, const slab_output *output);
/* `output` is NULL for a group. */
void slab_zarr_put_attrs(slab_buf *out, slab_attrs attrs, const slab_output *output,
                         int zarr_format);

#endif
