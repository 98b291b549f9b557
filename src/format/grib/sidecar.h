/* The offsets in NOAA's FILE.idx and ECMWF's .index. They are only hints, and may be stale. */
#ifndef SLAB_FORMAT_GRIB_SIDECAR_H
#define SLAB_FORMAT_GRIB_SIDECAR_H

#include "store/store.h"

/* Rising, and each once; none if there is no sidecar. Free `*offsets` with slab_free. */
SLAB_CHECK slab_status slab_grib_sidecar_offsets(const slab_io *io, const char *url,
                                                 uint64_t **offsets, size_t *count,
                                                 slab_error *err);

#endif
