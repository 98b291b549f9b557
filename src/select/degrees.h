/* Latitudes and longitudes as people write them, and as they head columns of them. */
#ifndef SLAB_SELECT_DEGREES_H
#define SLAB_SELECT_DEGREES_H

#include "select/text.h"

typedef enum slab_degrees_axis { SLAB_DEGREES_LATITUDE, SLAB_DEGREES_LONGITUDE } slab_degrees_axis;

/* Takes a number, or text such as "-0.12", "0,12 W" or "51°30'26"N". The range is not checked. */
SLAB_CHECK bool slab_degrees_of(const slab_value *value, slab_degrees_axis axis, double *out);

/* How surely a column holds that axis: 2 for "Lat", 1 for "station_lat (deg)", else 0. */
int slab_degrees_heading(slab_strview heading, slab_degrees_axis axis);
/* Whether it says that the numbers count southward or westward, or are radians. */
bool slab_degrees_heading_is_unusual(slab_strview heading);
/* Whether one of the words of a heading is among `words`. "stationName" has two. */
bool slab_degrees_heading_has(slab_strview heading, const char *words);

#endif
