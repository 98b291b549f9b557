/* Types and attributes in netCDF-C's terms. Its lock must be held. */
#ifndef SLAB_EXPORT_NETCDF_ATTRS_H
#define SLAB_EXPORT_NETCDF_ATTRS_H

#include "manifest/manifest.h"

/* NC_NAT if numbers of this type have none. */
int slab_netcdf_type(slab_dtype type);
/* `stored` is the variable's type in the file; its kind is NONE for a group. Returns netCDF-C's
 * status, and on failure sets `*failed` to the attribute's name. */
int slab_netcdf_put_attrs(int group, int variable, slab_attrs attrs, slab_dtype stored,
                          const char **failed);

#endif
