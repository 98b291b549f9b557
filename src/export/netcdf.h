/* A subset as a NetCDF-4 file, written by netCDF-C. Values stay as they are stored, in chunks with
 * checksums and no compression, which HDF5 would do on one core. */
#ifndef SLAB_EXPORT_NETCDF_H
#define SLAB_EXPORT_NETCDF_H

#include "read/read.h"
#include "select/subset.h"

/* `name` is for messages. */
SLAB_CHECK slab_status slab_netcdf_write(const slab_engine *engine, const slab_subset *subset,
                                         const char *path, const char *name, const char *history,
                                         slab_error *err);

#endif
