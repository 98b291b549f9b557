/* Along which dimensions the sources of a join lie, and where. */
#ifndef SLAB_JOIN_DIMENSIONS_H
#define SLAB_JOIN_DIMENSIONS_H

#include "join/levels.h"

/* The inputs are open. `out` points into the state's arena. */
SLAB_CHECK slab_status slab_join_find_levels(slab_join_state *state,
                                             const slab_join_sources *sources,
                                             slab_join_levels *out, slab_error *err);

#endif
