/* Boxes of an array, and grids that divide an array into boxes. */
#ifndef SLAB_BASE_BOX_H
#define SLAB_BASE_BOX_H

#include "base/checked.h"
#include "base/error.h"

/* Volumes are known to fit, because the array's does. */
typedef struct slab_box {
    int rank;
    int64_t start[SLAB_MAX_RANK];
    int64_t size[SLAB_MAX_RANK];
} slab_box;

/* All of an array. */
slab_box slab_box_of_shape(const int64_t *shape, int rank);
int64_t slab_volume(const int64_t *shape, int rank);
/* False if they share nothing. `out` may be either of them. */
bool slab_box_intersect(const slab_box *a, const slab_box *b, slab_box *out);

/* Where `piece` begins, in elements, when a grid cuts `whole` into pieces that are stored end to
 * end: pieces in C order, and each in C order. This needs no index, nor even the grid. */
int64_t slab_piece_offset(const slab_box *whole, const slab_box *piece);

/* The first box of the `count` elements from element `first` of `box` in C order. Returns its
 * volume. */
int64_t slab_box_run(const slab_box *box, int64_t first, int64_t count, slab_box *out);

/* Cuts `shape` down to at most `volume` elements, along the slowest axes first, so that the pieces
 * of a box follow each other in C order. */
void slab_shape_cut(int64_t *shape, int rank, int64_t volume);
/* Repeats `shape` within `limit` up to at most `volume` elements, along the fastest axes first. */
void slab_shape_grow(int64_t *shape, const int64_t *limit, int rank, int64_t volume);
/* The strides of `shape` in C order, in elements. */
void slab_shape_strides(const int64_t *shape, int rank, int64_t *strides);

/* How many cells of a regular grid `box` touches; it begins at the corner of one. */
int64_t slab_box_cells(const slab_box *box, const int64_t *cell);
/* The cell numbered `index` among those, in C order. It may overhang the box. */
void slab_box_cell(const slab_box *box, const int64_t *cell, int64_t index, slab_box *out);

/* A grid of uneven tiles, numbered in C order. */
typedef struct slab_tiles {
    int rank;
    struct slab_tile_edges {
        int64_t *at; /* count + 1 rising positions, from 0 to the axis's length */
        int64_t count;
    } *axes;
    int64_t count;
} slab_tiles;

void slab_tiles_at(const slab_tiles *tiling, int64_t number, slab_box *out);

/* The pieces that a tiling cuts a box into. */
typedef struct slab_pieces {
    const slab_tiles *tiling;
    const slab_box *box;
    int64_t first[SLAB_MAX_RANK];
    int64_t along[SLAB_MAX_RANK];
    int64_t count;
} slab_pieces;

void slab_pieces_of(const slab_tiles *tiling, const slab_box *box, slab_pieces *out);
/* The piece numbered `index` in C order. Returns the number of its tile. */
int64_t slab_pieces_at(const slab_pieces *pieces, int64_t index, slab_box *out);

#endif
