/* Joining manifests into one, by the rules of docs/joining.md. */
#ifndef SLAB_JOIN_JOIN_H
#define SLAB_JOIN_JOIN_H

#include "join/options.h"
#include "read/read.h"

/* What to join. `open` gives a reference to the sealed manifest of one source. It runs on the pool,
 * for many sources at once, and the same task goes on to read that source's coordinates. */
typedef struct slab_join_sources {
    size_t count; /* at least 1 */
    bool remote;  /* some are */
    slab_status (*open)(void *arg, size_t index, slab_manifest **out, slab_error *err);
    void *arg;
    /* For a nested join along several dimensions: each source's place along each, in C order. */
    const int64_t *places;
} slab_join_sources;

/* Gives a sealed manifest. If several sources fail, the error is that of the first. */
SLAB_CHECK slab_status slab_join_manifests(const slab_engine *engine,
                                           const slab_join_sources *sources,
                                           const slab_join_options *options, slab_manifest **out,
                                           slab_error *err);

#endif
