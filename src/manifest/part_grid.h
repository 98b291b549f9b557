/* Where a variable's parts lie, and which stored elements each shows. */
#ifndef SLAB_MANIFEST_PART_GRID_H
#define SLAB_MANIFEST_PART_GRID_H

#include "manifest/manifest.h"

/* The most slots that the grids of one manifest have in all. */
#define SLAB_MAX_SLOTS ((int64_t)1 << 27)

/* SLAB_MAX_RANK zeros: the start of a part that is all of its variable. */
extern const int64_t slab_part_at_zero[SLAB_MAX_RANK];

/* Makes `part`, which is not copied, all of `var`. */
void slab_var_set_only_part(slab_var *var, slab_part *part);

/* Sets the grid of a variable whose parts lie within its shape, unless it has one or needs none.
 * Refuses parts that overlap, and gaps that no fill covers. Takes its slots from `*slots_left`. */
SLAB_CHECK slab_status slab_var_make_grid(slab_var *var, slab_arena *arena, int64_t *slots_left,
                                          slab_error *err);

/* The slot of the grid that holds `position` along `axis`. */
slab_span slab_var_span_at(const slab_var *var, int axis, int64_t position);
/* The part in the slot that has `slots[axis].index` along each axis; NULL if it is empty. */
const slab_part *slab_var_part(const slab_var *var, const slab_span *slots);
/* The first part that reaches `position` along `axis`, or NULL. */
const slab_part *slab_var_part_along(const slab_var *var, int axis, int64_t position);
/* The part with the most elements, which best stands for all. */
const slab_part *slab_var_largest_part(const slab_var *var);

bool slab_part_is_empty(const slab_var *var, const slab_part *part);
/* How the part shows its stored axis `stored`. */
slab_part_axis slab_part_axis_of(const slab_var *var, const slab_part *part, int stored);
/* The stored axis that the variable's `axis` shows, or -1 if the part repeats along it. */
int slab_part_stored_axis(const slab_var *var, const slab_part *part, int axis);
/* The stored position that is shown `offset` from the part's start, or SLAB_NO_POSITION. */
static inline int64_t slab_part_position(const slab_part_axis *axis, int64_t offset)
{
    return axis->list ? axis->list[offset] : axis->origin + offset * axis->step;
}

/* How many positions along the variable's `axis` one of the part's chunks spans. */
int64_t slab_part_chunk_length(const slab_var *var, const slab_part *part, int axis);
/* The part's positions along `axis` that share a chunk with `position`. A `limit` above 0 divides
 * chunks further, into pieces of that many stored positions. */
slab_span slab_part_chunk_span(const slab_var *var, const slab_part *part, int axis,
                               int64_t position, int64_t limit);

#endif
