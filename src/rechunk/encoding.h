/* The stored type, fill value and attributes of an array of the result. */
#ifndef SLAB_RECHUNK_ENCODING_H
#define SLAB_RECHUNK_ENCODING_H

#include "rechunk/output.h"

/* Sets the attributes that describe decoded values of the output's type. */
SLAB_CHECK slab_status slab_output_decode_attrs(slab_output *output, slab_arena *arena,
                                                slab_error *err);
/* As slab_output_encode, for values that stay as they are stored. */
SLAB_CHECK slab_status slab_output_encode_stored(slab_output *output, const slab_manifest *manifest,
                                                 int zarr_format, slab_arena *arena,
                                                 slab_error *err);
/* Sets the type, fill value and attributes, such that xarray decodes the same values from Zarr as
 * from the source. `dtype` may have kind NONE. */
SLAB_CHECK slab_status slab_output_encode(slab_output *output, const slab_manifest *manifest,
                                          slab_dtype dtype, int zarr_format, slab_arena *arena,
                                          slab_error *err);

#endif
