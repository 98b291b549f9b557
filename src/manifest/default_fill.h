/* What netCDF-C fills with where a variable declares no _FillValue. */
#ifndef SLAB_MANIFEST_DEFAULT_FILL_H
#define SLAB_MANIFEST_DEFAULT_FILL_H

#include "base/dtype.h"

/* One native element in static memory; NULL unless the type is one of NetCDF's numbers. */
const void *slab_default_fill(slab_dtype type);

#endif
