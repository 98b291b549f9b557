/* The inventories that NOAA, ECMWF and cfgrib put beside GRIB files, which "gfs*" matches too. */
#ifndef SLAB_FORMAT_SIDECARS_H
#define SLAB_FORMAT_SIDECARS_H

#include "store/store.h"

/* Drops from the lists those whose GRIB file is in one of them. */
SLAB_CHECK slab_status slab_sidecars_drop(const slab_io *io, slab_listing *lists, size_t count,
                                          slab_error *err);

#endif
