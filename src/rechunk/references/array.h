/* A variable as the one regular Zarr 2 array that kerchunk's references can describe. */
#ifndef SLAB_RECHUNK_REFERENCES_ARRAY_H
#define SLAB_RECHUNK_REFERENCES_ARRAY_H

#include "rechunk/output.h"

/* What cannot be referred to is held by value, up to this size. */
#define SLAB_REFERENCES_MAX_INLINE (16 * SLAB_MIB)

typedef struct slab_referenced_array {
    slab_output output;        /* its attributes and fill; `chunk` is the references' */
    const slab_layout *layout; /* whose chunks are referred to; NULL if it is held by value */
} slab_referenced_array;

/* SLAB_ERR_UNSUPPORTED names what stands in the way. `by_value` forces that for a small one. */
SLAB_CHECK slab_status slab_referenced_array_plan(slab_referenced_array *array,
                                                  const char *by_value, slab_error *err);
/* Appends its .zarray. */
void slab_referenced_array_put(const slab_referenced_array *array, slab_buf *out);

#endif
