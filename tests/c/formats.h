/* Running the Zarr, NetCDF-3 and reference parsers on bytes in memory. They touch no store. */
#ifndef TESTS_FORMATS_H
#define TESTS_FORMATS_H

#include "manifest/manifest.h"

/* Each gives a sealed manifest. The parser gets `head_size` bytes, and reads the rest itself. */
slab_status parse_netcdf3(const void *data, size_t size, size_t head_size, slab_manifest **out,
                          slab_error *err);
slab_status parse_references(const void *data, size_t size, size_t head_size, slab_manifest **out,
                             slab_error *err);
/* The text is a root's zarr.json if it has a node_type, else its .zmetadata or .zarray. */
slab_status parse_zarr(const void *data, size_t size, slab_manifest **out, slab_error *err);

#endif
