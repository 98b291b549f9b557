/* A box of the values to reduce, and the runs of it that go into one group. */
#ifndef SLAB_REDUCE_VALUES_H
#define SLAB_REDUCE_VALUES_H

#include "reduce/order.h"

typedef struct slab_reduce_values {
    slab_box box;
    void *data;
    slab_dtype type;
    int64_t strides[SLAB_MAX_RANK];
    int64_t stored; /* elements at `data`, with the gaps that differences leave */
} slab_reduce_values;

/* The elements that loading a box of `shape` needs room for. */
int64_t slab_reduce_values_room(const slab_reduce_spec *spec, const int64_t *shape);
/* Fills `data` and the rest for `box`. */
SLAB_CHECK slab_status slab_reduce_values_load(const slab_reduce_spec *spec,
                                               const slab_engine *reader,
                                               slab_reduce_values *values, slab_error *err);
/* Turns integers into doubles. */
void slab_reduce_values_to_real(slab_reduce_values *values);

/* At most SLAB_REDUCE_PIECE consecutive values. */
typedef struct slab_reduce_piece {
    const void *data;
    size_t count;
    int32_t group;
    int64_t cell;   /* of the first, in C order within the column */
    bool same_cell; /* else each is in the cell after the last one's */
    int64_t weight; /* the first one's place among the weights */
    bool same_weight;
} slab_reduce_piece;

/* Visits each value once for each group that it counts in, in the order of summing. */
void slab_reduce_values_walk(const slab_reduce_spec *spec, const slab_reduce_order *order,
                             const slab_reduce_values *values, const slab_box *column,
                             void (*visit)(void *arg, const slab_reduce_piece *piece), void *arg);

#endif
