/* When two floats of a coordinate stand for the same place. */
#ifndef SLAB_CF_TOLERANCE_H
#define SLAB_CF_TOLERANCE_H

#include "hyperslab.h"

/* The share of their local spacing by which the labels of two indexes may differ. */
#define SLAB_CF_SPACING_SHARE 0.01

/* How far storing `value` as `type`, or computing it in doubles, may have moved it. */
double slab_cf_rounding(slab_dtype type, double value);

/* How far apart two values may be. `spacing` is that to their nearest neighbours, or infinite. They
 * always get their `rounding` within the share of that, and `as_indexes` all of the share. */
double slab_cf_slack(double rounding, double spacing, bool as_indexes);

#endif
