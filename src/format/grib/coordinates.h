/* The coordinates of a GRIB dataset. */
#ifndef SLAB_FORMAT_GRIB_COORDINATES_H
#define SLAB_FORMAT_GRIB_COORDINATES_H

#include "format/grib/attributes.h"

/* What the variables on one grid share. */
typedef struct slab_grib_plane {
    int rank;
    const char *dims[2];
    int64_t shape[2];
    const char *coordinates; /* their names */
    const char *mapping;     /* or NULL */
} slab_grib_plane;

/* Adds a variable of float64, or if `whole` of int64. All is copied but the names. */
SLAB_CHECK slab_status slab_grib_add_values(slab_manifest *manifest, const char *name, int rank,
                                            const char *const *dims, const int64_t *shape,
                                            const double *values, bool whole,
                                            const slab_grib_attrs *attrs, slab_error *err);
/* Adds the coordinates of the grid that is `number` among the dataset's, from 0. */
SLAB_CHECK slab_status slab_grib_add_plane(slab_manifest *manifest,
                                           const slab_grib_grid_section *section, int number,
                                           slab_grib_plane *out, slab_error *err);
/* `name` for number 0, and then "name_2" and so on. NULL means no memory. */
const char *slab_grib_numbered(slab_arena *arena, const char *name, int number);

#endif
