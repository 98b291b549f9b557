/* Positions along an axis: lists of them, and Python's rules for slices. */
#ifndef SLAB_SELECT_POSITIONS_H
#define SLAB_SELECT_POSITIONS_H

#include "base/arena.h"

/* Zero-initialise, and free `items` with slab_free. */
typedef struct slab_positions {
    int64_t *items;
    size_t count;
    size_t capacity;
} slab_positions;

SLAB_CHECK slab_status slab_positions_add(slab_positions *positions, int64_t position,
                                          slab_error *err);
SLAB_CHECK slab_status slab_positions_add_all(slab_positions *positions, const slab_index *index,
                                              slab_error *err);
/* Both apply to the items from `first` on. The second keeps every `step`th, backward if negative.
 */
void slab_positions_sort(slab_positions *positions, size_t first);
void slab_positions_thin(slab_positions *positions, size_t first, int64_t step);
/* Evenly spaced positions become a slice, which is cheaper to plan, and others a list in `arena`.
 * Empties `positions`, even on failure. */
SLAB_CHECK slab_status slab_positions_to_index(slab_positions *positions, slab_arena *arena,
                                               slab_index *out, slab_error *err);

/* One position, which counts from the end if it is negative. */
SLAB_CHECK slab_status slab_positions_one(__int128 position, int64_t length, slab_index *out,
                                          slab_error *err);
/* `start` and `stop` are NULL for open ends. */
SLAB_CHECK slab_status slab_positions_slice(const __int128 *start, const __int128 *stop,
                                            __int128 step, int64_t length, slab_index *out,
                                            slab_error *err);

static inline int64_t slab_positions_at(const slab_index *index, int64_t i)
{
    return index->list ? index->list[i] : index->start + i * index->step;
}

#endif
