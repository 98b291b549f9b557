/* Which variables hold latitudes and longitudes. Those of a rotated grid do not count. */
#ifndef SLAB_CF_AXES_H
#define SLAB_CF_AXES_H

#include "manifest/manifest.h"

/* By units, standard_name, or else a usual name. */
bool slab_var_is_latitude(const slab_var *var);
bool slab_var_is_longitude(const slab_var *var);
/* The degrees in one of its units: 1, unless they are radians. */
double slab_var_degrees(const slab_var *var);

#endif
