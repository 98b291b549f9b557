/* From a selection of a variable to a selection of one part's stored array. */
#ifndef SLAB_READ_PART_SELECTION_H
#define SLAB_READ_PART_SELECTION_H

#include "read/scatter.h"

/* Lists of positions that tasks made, which last as long as their read. Zero-initialise. */
typedef _Atomic(struct slab_position_list *) slab_position_lists;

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

#endif
