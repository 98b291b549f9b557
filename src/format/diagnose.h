/* Saying what a source is when it is nothing that can be opened. */
#ifndef SLAB_FORMAT_DIAGNOSE_H
#define SLAB_FORMAT_DIAGNOSE_H

#include "format/format.h"

/* Both fail. The first goes by the request's head. */
SLAB_CHECK slab_status slab_diagnose_file(const slab_format_request *request, slab_error *err);
/* For a url that is neither a file nor a Zarr store. */
SLAB_CHECK slab_status slab_diagnose_folder(const slab_format_request *request, slab_error *err);

#endif
