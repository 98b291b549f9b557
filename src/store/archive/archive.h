/* Members of zip and gzip files, as objects. "a.zarr.zip/t/0.0" is a member of the zip file, and
 * "a.nc.gz/a.nc" is what the gzip file holds. Where there is no such file, the url is a plain one.
 * No byte of a member is handed out before its CRC has passed. */
#ifndef SLAB_STORE_ARCHIVE_ARCHIVE_H
#define SLAB_STORE_ARCHIVE_ARCHIVE_H

#include "store/backend.h"

/* The length of the url of the archive that `url` would be a member of, or 0. */
size_t slab_archive_url_size(const char *url);
/* Whether the url may be that of a member. */
bool slab_archive_in_url(const char *url);
/* Sets the object's `ops` and opens it, if it is a member. */
SLAB_CHECK slab_status slab_archive_open(slab_object *object, slab_error *err);
/* Lists `url` and sets `*listed`, if it is a zip file or a folder in one. */
SLAB_CHECK slab_status slab_archive_list(const slab_io *io, const char *url, bool recursive,
                                         slab_listing *out, bool *listed, slab_error *err);

#endif
