/* CF masking and packing attributes, read as xarray reads them. */
#ifndef SLAB_MANIFEST_PACKING_H
#define SLAB_MANIFEST_PACKING_H

#include "codec/unpack.h"

/* Derives from _FillValue, missing_value, scale_factor, add_offset and _Unsigned what decoding does
 * to values of `stored`. `*needed` is false if it leaves them as they are. Attributes that make no
 * sense are SLAB_ERR_FORMAT. */
SLAB_CHECK slab_status slab_packing_of(slab_dtype stored, slab_attrs attrs, slab_unpack *out,
                                       bool *needed, slab_error *err);

/* Whether both, either of which may be NULL, turn equal stored values into equal results. */
bool slab_packing_equal(const slab_unpack *a, const slab_unpack *b);

#endif
