/* Making the parts of a new variable out of selections of others. Nothing is read. */
#ifndef SLAB_MANIFEST_PART_LIST_H
#define SLAB_MANIFEST_PART_LIST_H

#include "manifest/manifest.h"

/* Where a selection of one variable goes in another. */
typedef struct slab_placement {
    int rank; /* of the new variable */
    /* The selection's box in it. Along an axis that shows none of the old variable, it repeats. */
    int64_t start[SLAB_MAX_RANK];
    int64_t size[SLAB_MAX_RANK];
    /* One for each axis of the old variable, in whose positions they count. */
    slab_part_axis axes[SLAB_MAX_RANK];
} slab_placement;

/* All of `var`, where it is. */
void slab_placement_whole(const slab_var *var, slab_placement *out);

/* Set `arena`, and zero the rest. */
typedef struct slab_part_list {
    slab_arena *arena; /* for what the parts point to that is new */
    slab_part *items;
    size_t count;
    size_t capacity;
    const slab_part_axis *axes; /* the last that were allocated, which the next part may share */
    int axis_count;
} slab_part_list;

/* Adds the parts that show the sealed `var` as placed. They point into its manifest. Positions
 * must be within its shape. */
SLAB_CHECK slab_status slab_part_list_add(slab_part_list *list, const slab_var *var,
                                          const slab_placement *where, slab_error *err);
/* Hands the parts to the arena and to `var`, whose shape and fill are set. Since a variable needs a
 * part, an empty list gives an empty one that is like `model`. */
SLAB_CHECK slab_status slab_part_list_finish(slab_part_list *list, const slab_part *model,
                                             slab_var *var, slab_error *err);
/* Harmless after slab_part_list_finish. */
void slab_part_list_release(slab_part_list *list);

#endif
