/* The sources that appends have put into a store, as its SLAB_APPENDED_NAME records them:
 *
 *   {"version": 1, "coordinate": "time", "sources": [[url, size, validator, change time, first,
 * count, labels, whole], ...]}
 *
 * A record holds only while the store's steps from `first` on still have the hash `labels`. */
#ifndef SLAB_RECHUNK_APPEND_APPENDED_H
#define SLAB_RECHUNK_APPEND_APPENDED_H

#include "rechunk/append/labels.h"

#include "rechunk/writer.h"

typedef struct slab_appended_source {
    const char *url;
    slab_version version; /* portable; with an empty tag if it proves nothing */
    int64_t changed;      /* of a local file, in nanoseconds */
    int64_t first;
    int64_t count;
    uint64_t labels;
    bool whole; /* no step of it was left out */
} slab_appended_source;

/* Zero-initialise. */
typedef struct slab_appended {
    slab_arena arena;
    slab_appended_source *items;
    size_t count;
    size_t capacity;
    slab_dict by_url;
} slab_appended;

typedef enum slab_appended_state {
    SLAB_APPENDED_SAME,
    SLAB_APPENDED_UNSURE, /* only its values can tell, as after chmod or a copy */
    SLAB_APPENDED_CHANGED
} slab_appended_state;

slab_appended_source *slab_appended_find(const slab_appended *appended, const char *url);
/* Adds a copy, or replaces the source of that url. */
SLAB_CHECK slab_status slab_appended_put(slab_appended *appended, slab_appended_source source,
                                         slab_error *err);
void slab_appended_release(slab_appended *appended);

/* Sets the version and change time that `url` has now. Opens no more than a descriptor. */
SLAB_CHECK slab_status slab_appended_look(const slab_io *io, slab_appended_source *source,
                                          slab_error *err);
slab_appended_state slab_appended_compare(const slab_appended_source *then,
                                          const slab_appended_source *now);
uint64_t slab_appended_hash(const slab_append_labels *labels, int64_t first, int64_t count);

/* Loads the records that hold for `store`, which is at `target`. */
SLAB_CHECK slab_status slab_appended_load(const slab_engine *engine, const slab_io *io,
                                          const char *target, const slab_manifest *store,
                                          slab_appended *out, slab_error *err);
SLAB_CHECK slab_status slab_appended_save(const slab_io *io, const char *target,
                                          const char *coordinate, const slab_appended *appended,
                                          slab_error *err);

#endif
