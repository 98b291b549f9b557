/* NetCDF-4 and plain HDF5, read-only. */
#ifndef SLAB_FORMAT_HDF5_HDF5_H
#define SLAB_FORMAT_HDF5_HDF5_H

#include "format/format.h"

/* Whether the signature comes first. `open` also finds one after a user block. */
bool slab_hdf5_detect(const uint8_t *head, size_t size);
SLAB_CHECK slab_status slab_hdf5_open(const slab_format_request *request, slab_error *err);

/* The slab_loaders of this format. */
SLAB_CHECK slab_status slab_hdf5_table(const slab_io *io, const slab_part *part,
                                       slab_entry **entries, size_t *count, slab_error *err);
SLAB_CHECK slab_status slab_hdf5_heap_strings(slab_object *file, const slab_layout *layout,
                                              const uint8_t *ids, size_t count, slab_arena *arena,
                                              slab_string *out, slab_error *err);

#endif
