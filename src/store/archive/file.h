/* An open zip or gzip file, and what the context keeps of it: its directory, or its contents. */
#ifndef SLAB_STORE_ARCHIVE_FILE_H
#define SLAB_STORE_ARCHIVE_FILE_H

#include "store/archive/archive_cache.h"

/* Zero-initialise. */
typedef struct slab_archive_file {
    slab_object *object;
    slab_kept_archive *kept; /* NULL if there is no such archive */
} slab_archive_file;

/* Opens the one at the first `size` bytes of `url`. Close it after a failure too. */
SLAB_CHECK slab_status slab_archive_file_open(const slab_io *io, const char *url, size_t size,
                                              slab_archive_file *self, slab_error *err);
void slab_archive_file_close(slab_archive_file *self);
/* What it is kept under. */
slab_hash slab_archive_key(slab_object *file);
SLAB_CHECK slab_status slab_archive_new_spill(slab_kept_archive *kept, const char *url,
                                              uint64_t size, slab_error *err);

#endif
