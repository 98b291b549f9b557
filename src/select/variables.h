/* The variables that go with those asked for. */
#ifndef SLAB_SELECT_VARIABLES_H
#define SLAB_SELECT_VARIABLES_H

#include "manifest/manifest.h"

typedef struct slab_select_mark {
    bool wanted;
    bool coordinate; /* of a dimension, or named as a coordinate, as bounds or as a grid mapping */
} slab_select_mark;

/* Marks the `names`, or all variables if there are none, and then whatever a marked one needs: the
 * coordinates of its dimensions, those that its group lists, and all that its attributes name.
 * `*out` is in `arena`, with a mark for each of the manifest's variables. */
SLAB_CHECK slab_status slab_select_variables(const slab_manifest *manifest,
                                             const char *const *names, size_t count,
                                             slab_arena *arena, slab_select_mark **out,
                                             slab_error *err);

#endif
