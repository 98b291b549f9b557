/* NetCDF's classic formats: CDF-1, CDF-2 (64-bit offsets) and CDF-5 (64-bit data). */
#ifndef SLAB_FORMAT_NETCDF3_H
#define SLAB_FORMAT_NETCDF3_H

#include "format/format.h"

bool slab_netcdf3_detect(const uint8_t *head, size_t size);
SLAB_CHECK slab_status slab_netcdf3_open(const slab_format_request *request, slab_error *err);

#endif
