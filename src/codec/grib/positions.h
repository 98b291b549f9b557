/* Where the points of a GRIB grid are.
 *
 * Its codec computes float64 latitudes, or if params[0] is 1 longitudes, in C order over y and x. A
 * chunk is the edition, as one byte, and then the grid section. */
#ifndef SLAB_CODEC_GRIB_POSITIONS_H
#define SLAB_CODEC_GRIB_POSITIONS_H

#include "codec/grib/grid.h"

/* The `nj` values of the y axis, or if `axis` is 1 the `ni` of the x axis: degrees, perhaps of a
 * rotated grid, or metres. */
void slab_grib_axis(const slab_grib_grid *grid, int axis, double *out);

#endif
