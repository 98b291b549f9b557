/* The order in which values are summed. It depends on the shape and the chunks alone, so results
 * have the same bits whatever the threads, the budget or the number of processes.
 *
 * The reduced axes are cut into blocks of whole chunks, and a segment is a run of blocks. A cell
 * sums each segment from nothing, block by block and each block in C order, and then merges its
 * segments in order. How the kept axes are cut changes nothing. */
#ifndef SLAB_REDUCE_ORDER_H
#define SLAB_REDUCE_ORDER_H

#include "reduce/spec.h"
#include "scan/grid.h"

/* A row along reduced axes is summed up in pieces of this many values, which no box divides. */
#define SLAB_REDUCE_PIECE 2048

typedef struct slab_reduce_order {
    int64_t block[SLAB_MAX_RANK]; /* with the lengths that suit the kept axes */
    slab_scan_grid blocks;        /* whole along those */
    int outermost;                /* the first axis that a row may take in */
    int64_t segment_blocks;
    int64_t segments;

    /* The groups that segment s adds to are touched[touched_from[s]] up to touched_from[s + 1].
     * Without these lists, all of them. */
    int32_t *touched;
    int64_t *touched_from;
    int64_t most_touched;

    /* A group in several segments has one of `slots` places in which they are merged. */
    struct slab_reduce_life {
        int64_t first; /* segment; -1 if it has none */
        int64_t last;
        int64_t slot;
    } *groups;
    int64_t slots;
} slab_reduce_order;

/* The spec has values. May change the order in which it reads, to bring each group's together. */
SLAB_CHECK slab_status slab_reduce_order_init(slab_reduce_order *order, slab_reduce_spec *spec,
                                              slab_error *err);

int64_t slab_reduce_touched_count(const slab_reduce_order *order, int64_t segment);
int32_t slab_reduce_touched_at(const slab_reduce_order *order, int64_t segment, int64_t index);

/* A shape of at most `cells` cells, of whole chunks if that allows, and whole where it is reduced.
 */
void slab_reduce_column_shape(const slab_reduce_spec *spec, const int64_t *limit, int64_t cells,
                              int64_t *shape);

#endif
