/* `filter_by_keys`, with ecCodes' names. */
#ifndef SLAB_FORMAT_GRIB_FILTER_H
#define SLAB_FORMAT_GRIB_FILTER_H

#include "format/format.h"
#include "format/grib/field.h"

/* Keeps the fields that have one of the values, parted by "/", of each key. */
SLAB_CHECK slab_status slab_grib_filter(const slab_format_options *options, slab_grib_field *fields,
                                        size_t *count, slab_error *err);

#endif
