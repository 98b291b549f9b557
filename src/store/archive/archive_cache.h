/* What a context keeps of archives, so that each is read once: directories of zip files, and
 * expanded members. The least recently used go first. */
#ifndef SLAB_STORE_ARCHIVE_ARCHIVE_CACHE_H
#define SLAB_STORE_ARCHIVE_ARCHIVE_CACHE_H

#include "base/spill_file.h"
#include "store/archive/zip.h"

#include <pthread.h>

typedef struct slab_kept_archive {
    atomic_int references;
    slab_hash key;
    pthread_mutex_t lock; /* held while it is filled */
    atomic_bool filled;
    bool absent; /* there is no such file */
    bool plain;  /* a ".gz" that is not compressed */
    slab_version version;
    atomic_uint confirmed; /* the count of doubts when the server last told that version */
    slab_zip zip;
    slab_spill *spill;
    uint64_t size; /* of what `spill` holds */
} slab_kept_archive;

typedef slab_status (*slab_kept_fill)(slab_kept_archive *kept, void *arg, slab_error *err);

/* A reference to what is kept under `key`, which one caller fills while the others wait. */
SLAB_CHECK slab_status slab_kept_get(slab_stores *stores, slab_hash key, slab_kept_fill fill,
                                     void *arg, slab_kept_archive **out, slab_error *err);
/* Harmless on NULL. */
void slab_kept_release(slab_kept_archive *kept);
void slab_kept_forget(slab_stores *stores, slab_hash key);
void slab_kept_free_all(slab_stores *stores);

#endif
