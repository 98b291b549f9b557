#include "cf/axes.h"

#include "cf/units.h"
#include "cf/values.h"

#include <math.h>
#include <strings.h>

static bool in_radians(const char *units)
{
    return units && (strcmp(units, "rad") == 0 || strcasecmp(units, "radian") == 0 ||
                     strcasecmp(units, "radians") == 0);
}

/* The first of `names` is the standard name. */
static bool is_axis(const slab_var *var, const char *own_units, const char *const *names)
{
    const char *units = slab_attrs_text(var->attrs, "units");
    const char *standard = slab_attrs_text(var->attrs, "standard_name");
    if (!slab_dtype_is_number(var->type)) return false;
    if (standard && strncmp(standard, "grid_", 5) == 0) return false;
    if (units && slab_units_agree(units, own_units)) return true;
    if (units && *units && strncasecmp(units, "deg", 3) != 0 && !in_radians(units)) return false;
    if (standard && strcmp(standard, names[0]) == 0) return true;
    while (*names && strcasecmp(*names, slab_var_base(var)) != 0) names++;
    return *names != NULL;
}

bool slab_var_is_latitude(const slab_var *var)
{
    static const char *const names[] = {"latitude", "lat", "lats", "nav_lat", "latcell", NULL};
    return is_axis(var, "degrees_north", names);
}

bool slab_var_is_longitude(const slab_var *var)
{
    static const char *const names[] = {"longitude", "lon", "lons", "nav_lon", "loncell", NULL};
    return is_axis(var, "degrees_east", names);
}

double slab_var_degrees(const slab_var *var)
{
    return in_radians(slab_attrs_text(var->attrs, "units")) ? 180 / M_PI : 1;
}
