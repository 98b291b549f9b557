/* Copying parts out of their sources' manifests, so that a join of thousands of files need not keep
 * every file's attributes and layouts. */
#ifndef SLAB_JOIN_DETACH_H
#define SLAB_JOIN_DETACH_H

#include "join/internal.h"

#define SLAB_RECENT_LAYOUTS 8

/* The last few distinct layouts of one variable, all in kept manifests. Zero-initialise. */
typedef struct slab_recent_layouts {
    const slab_layout *items[SLAB_RECENT_LAYOUTS];
    size_t count; /* of all that were ever added */
} slab_recent_layouts;

/* Makes `part`, which came from `input`, safe in the result: by copying what it points to if that
 * is little and its layout is a recent one, and else by marking the input as kept. */
SLAB_CHECK slab_status slab_part_detach(slab_join_state *state, slab_join_input *input,
                                        slab_recent_layouts *recent, slab_part *part,
                                        slab_error *err);

#endif
