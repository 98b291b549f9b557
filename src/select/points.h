/* A table of places on the globe, from a caller's columns or from CSV. */
#ifndef SLAB_SELECT_POINTS_H
#define SLAB_SELECT_POINTS_H

#include "base/arena.h"

typedef struct slab_point {
    double latitude;
    double longitude;
    slab_value name; /* of kind NONE if the table has no names */
    size_t row;      /* for messages, from 1 */
} slab_point;

typedef struct slab_points {
    slab_point *items;
    size_t count;
} slab_points;

/* All that `out` points to is in `arena`, or in the caller's columns. */
SLAB_CHECK slab_status slab_points_from_columns(const slab_indexer *columns, size_t count,
                                                slab_arena *arena, slab_points *out,
                                                slab_error *err);
SLAB_CHECK slab_status slab_points_from_csv(const char *text, size_t size, slab_arena *arena,
                                            slab_points *out, slab_error *err);

#endif
