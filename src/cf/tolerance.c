#include "cf/tolerance.h"

#include <float.h>
#include <math.h>

double slab_cf_rounding(slab_dtype type, double value)
{
    return fabs(value) * (type.size == 8   ? 4 * DBL_EPSILON
                          : type.size == 4 ? FLT_EPSILON / 2
                                           : 0x1p-11);
}

double slab_cf_slack(double rounding, double spacing, bool as_indexes)
{
    double most = SLAB_CF_SPACING_SHARE * spacing;
    return as_indexes && isfinite(spacing) ? most : fmin(rounding, most);
}
