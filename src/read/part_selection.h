/* From a selection of a variable to a selection of one part's stored array. */
#ifndef SLAB_READ_PART_SELECTION_H
#define SLAB_READ_PART_SELECTION_H

#include "read/scatter.h"

/* Lists of positions that tasks made, which last as long as their read. Zero-initialise. */
typedef _Atomic(struct slab_position_list *) slab_position_lists;

/* `size` bytes that last as long. Any thread may call it. NULL without memory. */
void *slab_position_lists_alloc(slab_position_lists *lists, size_t size);
void slab_position_lists_release(slab_position_lists *lists);

/* A part may fill several slots of the grid, and is read once for all of them. If `box`, which is
 * what `whole` has in one slot, is the first of them, widens it to the part and returns true. */
bool slab_part_selection_widen(const slab_box_selection *whole, const slab_part *part,
                               slab_box_selection *box);

/* Stores the variable's fill throughout `box`, if there is a result. */
SLAB_CHECK slab_status slab_part_selection_fill(const slab_var *var, const slab_result *result,
                                                const slab_box_selection *box, slab_error *err);

/* Gives `box` in stored positions: first the `*added` axes along which the part repeats, where all
 * positions are 0, then the stored axes. What the part leaves out is filled and taken out of `box`;
 * `*any` is false if that was all of it. */
SLAB_CHECK slab_status slab_part_selection_stored(const slab_var *var, const slab_part *part,
                                                  const slab_result *result,
                                                  slab_position_lists *lists,
                                                  slab_box_selection *box, int *added, bool *any,
                                                  slab_error *err);

/* Whether two selections in stored positions are the same on all axes but one, which has no points.
 */
bool slab_part_selection_differs_only_along(const slab_box_selection *a,
                                            const slab_box_selection *b, int axis);

/* The positions of several selections along one axis. Zero-initialise, and free `items`. */
typedef struct slab_merged_axis {
    slab_index_pair *items;
    size_t count;
    size_t capacity;
} slab_merged_axis;

SLAB_CHECK slab_status slab_merged_axis_add(slab_merged_axis *merged,
                                            const slab_axis_selection *positions, slab_error *err);
SLAB_CHECK slab_status slab_merged_axis_finish(const slab_merged_axis *merged,
                                               slab_position_lists *lists, slab_axis_selection *out,
                                               slab_error *err);

#endif
