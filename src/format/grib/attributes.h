/* The attributes of GRIB's variables, with cfgrib's names. */
#ifndef SLAB_FORMAT_GRIB_ATTRIBUTES_H
#define SLAB_FORMAT_GRIB_ATTRIBUTES_H

#include "format/grib/field.h"
#include "manifest/manifest.h"

#define SLAB_GRIB_MAX_ATTRS 44

/* A list that is being made. A failure is kept for slab_grib_attrs_finish. */
typedef struct slab_grib_attrs {
    slab_arena *arena;
    size_t count;
    bool failed;
    slab_attr items[SLAB_GRIB_MAX_ATTRS];
} slab_grib_attrs;

/* Names are static, and values are copied. Empty text is left out. */
void slab_grib_attr_text(slab_grib_attrs *attrs, const char *name, const char *text);
void slab_grib_attr_reals(slab_grib_attrs *attrs, const char *name, const double *values,
                          size_t count);
void slab_grib_attr_integer(slab_grib_attrs *attrs, const char *name, int64_t value);
SLAB_CHECK slab_status slab_grib_attrs_finish(const slab_grib_attrs *attrs, slab_attrs *out,
                                              slab_error *err);

void slab_grib_field_attrs(const slab_grib_field *field, slab_grib_attrs *attrs);
void slab_grib_root_attrs(const slab_grib_field *field, slab_grib_attrs *attrs);
/* For "time", "latitude", a type of level and so on. */
void slab_grib_coordinate_attrs(const char *name, slab_grib_attrs *attrs);

#endif
