/* A coordinate's values, in any order, and where among them to look for one. */
#ifndef SLAB_SELECT_COORDINATE_H
#define SLAB_SELECT_COORDINATE_H

#include "cf/values.h"
#include "select/text.h"

typedef struct slab_coordinate {
    const slab_var *var;
    const void *values; /* as stored */
    size_t count;
    bool text; /* it holds labels */
    bool dated;
    bool months; /* NumPy's months or years, which have no fixed length */
    slab_time_frame frame;
    uint32_t *order; /* once sorted, the positions that are not missing, by value */
    size_t ordered;
    int direction; /* once `directed` */
    bool directed;
    slab_buf labels[2];
} slab_coordinate;

/* Ranks in the order of values, from `from` up to `to`, which slab_coordinate_position turns into
 * positions. Until the coordinate is sorted, they are all of it. */
typedef struct slab_coordinate_ranks {
    size_t from;
    size_t to;
} slab_coordinate_ranks;

slab_coordinate slab_coordinate_of(const slab_var *var, const void *values);
void slab_coordinate_release(slab_coordinate *self);
/* Makes each later search logarithmic. Harmless when repeated. */
SLAB_CHECK slab_status slab_coordinate_sort(slab_coordinate *self, slab_error *err);

static inline size_t slab_coordinate_position(const slab_coordinate *self, size_t rank)
{
    return self->order ? self->order[rank] : rank;
}

/* With the instant in `whole` if dated. */
slab_number slab_coordinate_number(const slab_coordinate *self, size_t position);
/* 1 if its values only rise, -1 if they only fall, and 0 otherwise or if it has fewer than two. */
int slab_coordinate_direction(slab_coordinate *self);
/* The sign of the label at `position` minus `label`, in the order of code points. */
int slab_coordinate_compare_label(slab_coordinate *self, size_t position, slab_strview label);
/* Without padding of spaces, and valid until the next call. A failure shows in `labels[0]`. */
slab_strview slab_coordinate_label(slab_coordinate *self, size_t position);

/* Ranks that hold all the numbers from `low` to `high`; the two nearest distinct floats on each
 * side of `value`; and all the copies of `label`. */
slab_coordinate_ranks slab_coordinate_between(slab_coordinate *self, slab_number low,
                                              slab_number high);
slab_coordinate_ranks slab_coordinate_around(slab_coordinate *self, double value);
slab_coordinate_ranks slab_coordinate_named(slab_coordinate *self, slab_strview label);

#endif
