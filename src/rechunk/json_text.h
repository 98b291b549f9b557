/* JSON text for values and attributes, as zarr-python writes them. */
#ifndef SLAB_RECHUNK_JSON_TEXT_H
#define SLAB_RECHUNK_JSON_TEXT_H

#include "base/bytes.h"

/* Bytes that are not UTF-8 become U+FFFD, as they do in netCDF4-python. */
void slab_json_put_text(slab_buf *out, const char *text, size_t size);
void slab_json_put_name(slab_buf *out, const char *name);
void slab_json_put_base64(slab_buf *out, const void *data, size_t size);
void slab_json_put_shape(slab_buf *out, const int64_t *shape, int rank);

/* One element. As a `fill_value`, NaN and the infinities are quoted and bytes are in base64; as an
 * attribute, the former are bare and the latter are text. */
void slab_json_put_element(slab_buf *out, slab_dtype type, const void *element, bool fill_value);
/* An attribute's value. */
void slab_json_put_attr(slab_buf *out, const slab_attr *attr);

#endif
