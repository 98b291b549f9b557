/* Cutting a selection along a grid: the variable into parts, a part into cells, a shard into
 * chunks. Only the boxes that the selection touches exist, and they are numbered rather than
 * listed. */
#ifndef SLAB_READ_TILING_H
#define SLAB_READ_TILING_H

#include "read/selection.h"

/* The `index` of a box that lies beyond a grid's extent. */
#define SLAB_TILING_BEYOND (-1)

typedef struct slab_tiling_grid {
    slab_span (*span_at)(const void *arg, int axis, int64_t position);
    const void *arg;
    const int64_t *extent; /* or NULL */
} slab_tiling_grid;

typedef struct slab_tiling {
    slab_tiling_grid grid;
    size_t count;
    /* For each axis, and last for the points: where each box's run of positions begins, and one
     * more.
     */
    struct slab_tiling_cuts {
        size_t first; /* in `cuts` */
        size_t count;
    } along[SLAB_MAX_RANK + 1];
    int64_t *cuts;
    size_t cut_count;
    size_t cut_capacity;
    slab_index_pair *points; /* a copy of the selection's, if it does not own them */
    /* Its points are sorted by the number of their box, which is their `at`. */
    slab_box_selection selected;
} slab_tiling;

/* `selected` is not empty.  Release the tiling even after a failure. */
SLAB_CHECK slab_status slab_tiling_init(slab_tiling *tiling, const slab_box_selection *selected,
                                        slab_tiling_grid grid, slab_error *err);
/* Box `number`; the last axis varies fastest. Returns false if it lies beyond the extent. */
bool slab_tiling_get(const slab_tiling *tiling, size_t number, slab_box_selection *out);
void slab_tiling_release(slab_tiling *tiling);

#endif
