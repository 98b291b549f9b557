/* Elements and attributes in the JSON of Zarr's metadata. */
#ifndef SLAB_RECHUNK_JSON_TEXT_H
#define SLAB_RECHUNK_JSON_TEXT_H

#include "base/json_write.h"

/* An element as a `fill_value`. */
void slab_zarr_put_fill(slab_buf *out, slab_dtype type, const void *element);
/* An element as an attribute. JSON has no NaN, so that is null, which xarray takes for equal. */
void slab_zarr_put_element(slab_buf *out, slab_dtype type, const void *element);
/* An attribute's value. */
void slab_zarr_put_attr(slab_buf *out, const slab_attr *attr);

#endif
