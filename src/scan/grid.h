/* Cutting an array into boxes whose edges follow the source's chunks. */
#ifndef SLAB_SCAN_GRID_H
#define SLAB_SCAN_GRID_H

#include "scan/read_chunk.h"

/* Boxes are numbered in C order. */
typedef struct slab_scan_grid {
    int rank;
    int64_t count;
    int64_t shape[SLAB_MAX_RANK]; /* that no box exceeds */
    struct slab_scan_cuts {
        int64_t start;
        int64_t stop;
        int64_t count;
        const int64_t *at; /* count + 1 edges; NULL if they are `shape` apart */
    } axes[SLAB_MAX_RANK];
} slab_scan_grid;

/* Cuts `region`, which is not empty, into boxes of at most `shape`. `chunk` may be NULL. */
SLAB_CHECK slab_status slab_scan_grid_init(slab_scan_grid *grid, const slab_read_chunk *chunk,
                                           const slab_box *region, const int64_t *shape,
                                           slab_arena *arena, slab_error *err);
void slab_scan_grid_at(const slab_scan_grid *grid, int64_t number, slab_box *out);

#endif
