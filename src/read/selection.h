/* Selections, in the form that planning needs: along each axis, positions in rising order, each
 * with its place in the result. */
#ifndef SLAB_READ_SELECTION_H
#define SLAB_READ_SELECTION_H

#include "manifest/manifest.h"

typedef struct slab_index_pair {
    int64_t at;
    int64_t out; /* bytes into the result */
} slab_index_pair;

/* Position i is at + i * step, or at + list[i].at; its place is out + i * out_step, or list[i].out.
 * On a pointwise axis, point p of the selection is at position coords[p] of the variable; see
 * slab_axis_selection_point. */
typedef struct slab_axis_selection {
    int64_t count;
    int64_t at;
    int64_t step;
    int64_t out;
    int64_t out_step;
    const slab_index_pair *list;
    const int64_t *coords;
    int64_t coord_base;
    int64_t coord_step;
    const int64_t *lookup;
} slab_axis_selection;

/* The part of a selection that falls in one box. Only `rank` items of each array are set. */
typedef struct slab_box_selection {
    int rank;
    slab_index_pair *points; /* those in the box, each with its number as `out`; or NULL */
    bool owns_points;        /* no other box has them, so they may be sorted where they are */
    int64_t point_count;
    int64_t point_stride; /* in the result, in bytes */
    slab_span box[SLAB_MAX_RANK];
    slab_axis_selection axes[SLAB_MAX_RANK];
} slab_box_selection;

typedef struct slab_selection {
    slab_box_selection whole;
    int64_t counts[SLAB_MAX_RANK]; /* of the result: 1 for all but the first pointwise axis */
    int64_t elements;
    int64_t reach;   /* bytes from the result's lowest to past its highest */
    uint64_t memory; /* that its lists take, with the loop nests made of them */
} slab_selection;

/* Checks and copies a request's index, for a result with elements of `item_size`. With `borrow`,
 * the index outlives the selection, which may point into it. */
SLAB_CHECK slab_status slab_selection_init(slab_selection *selection, const slab_var *var,
                                           const slab_request *request, int64_t item_size,
                                           bool borrow, slab_arena *arena, slab_error *err);

void slab_index_pairs_sort(slab_index_pair *positions, int64_t count);
void slab_box_selection_copy(slab_box_selection *to, const slab_box_selection *from);

static inline int64_t slab_axis_selection_at(const slab_axis_selection *positions, int64_t i)
{
    return positions->at + (positions->list ? positions->list[i].at : i * positions->step);
}

static inline int64_t slab_axis_selection_out(const slab_axis_selection *positions, int64_t i)
{
    return positions->out + (positions->list ? positions->list[i].out : i * positions->out_step);
}

/* Where point `number` is along a pointwise axis. */
static inline int64_t slab_axis_selection_point(const slab_axis_selection *positions,
                                                int64_t number)
{
    int64_t offset = positions->coords[number] - positions->coord_base;
    return positions->lookup ? positions->lookup[offset]
                             : positions->at + offset * positions->coord_step;
}

/* The first index from `low` on whose position is at or after `position`; else the count. */
int64_t slab_axis_selection_find(const slab_axis_selection *positions, int64_t low,
                                 int64_t position);

#endif
