/* The sources that appends have put into a store, as its SLAB_TAKEN_NAME records them:
 *
 *   {"version": 1, "coordinate": "time", "sources": [[url, size, validator, change time, first,
 * count, labels, whole], ...]}
 *
 * A record holds only while the store's steps from `first` on still have the hash `labels`. */
#ifndef SLAB_RECHUNK_APPEND_TAKEN_H
#define SLAB_RECHUNK_APPEND_TAKEN_H

#include "rechunk/append/labels.h"

#include "rechunk/writer.h"

typedef struct slab_taken_source {
    const char *url;
    slab_version version; /* portable; with an empty tag if it proves nothing */
    int64_t changed;      /* of a local file, in nanoseconds */
    int64_t first;
    int64_t count;
    uint64_t labels;
    bool whole; /* no step of it was left out */
} slab_taken_source;

/* Zero-initialise. */
typedef struct slab_taken {
    slab_arena arena;
    slab_taken_source *items;
    size_t count;
    size_t capacity;
    slab_dict by_url;
} slab_taken;

typedef enum slab_taken_state {
    SLAB_TAKEN_SAME,
    SLAB_TAKEN_UNSURE, /* only its values can tell, as after chmod or a copy */
    SLAB_TAKEN_CHANGED
} slab_taken_state;

slab_taken_source *slab_taken_find(const slab_taken *taken, const char *url);
/* Adds a copy, or replaces the source of that url. */
SLAB_CHECK slab_status slab_taken_put(slab_taken *taken, slab_taken_source source, slab_error *err);
void slab_taken_release(slab_taken *taken);

/* Sets the version and change time that `url` has now. Opens no more than a descriptor. */
SLAB_CHECK slab_status slab_taken_look(const slab_io *io, slab_taken_source *source,
                                       slab_error *err);
slab_taken_state slab_taken_compare(const slab_taken_source *then, const slab_taken_source *now);
uint64_t slab_taken_hash(const slab_append_labels *labels, int64_t first, int64_t count);

/* Loads the records that hold for `store`, which is at `target`. */
SLAB_CHECK slab_status slab_taken_load(const slab_engine *engine, const slab_io *io,
                                       const char *target, const slab_manifest *store,
                                       slab_taken *out, slab_error *err);
SLAB_CHECK slab_status slab_taken_save(const slab_io *io, const char *target,
                                       const char *coordinate, const slab_taken *taken,
                                       slab_error *err);

#endif
