/* Writing a subset as one file. */
#ifndef SLAB_EXPORT_EXTRACT_H
#define SLAB_EXPORT_EXTRACT_H

#include "read/read.h"
#include "select/subset.h"

/* As slab_extract. `history` is a line for a NetCDF file's. */
SLAB_CHECK slab_status slab_extract_subset(const slab_engine *engine, const slab_subset *subset,
                                           const char *path, const char *history, bool overwrite,
                                           slab_error *err);

#endif
