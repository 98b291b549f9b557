/* The selected elements of one chunk, as nested loops in the chunk's storage order. An element's
 * position in the chunk, and its place in the result, are each a sum of one term from every loop.
 */
#ifndef SLAB_READ_LOOP_NEST_H
#define SLAB_READ_LOOP_NEST_H

#include "read/selection.h"

/* Term i is (i * step, i * out_step), or ((list[i].at - list[0].at) * step, list[i].out). */
typedef struct slab_loop {
    int64_t count;
    int64_t step;
    int64_t out_step;
    const slab_index_pair *list;
    int64_t reach; /* the most that this loop and those inside it add to the position */
} slab_loop;

typedef struct slab_loop_nest {
    int64_t at;  /* the first position, in elements */
    int64_t out; /* in bytes */
    int depth;   /* at least 1 */
    slab_loop *loops;
} slab_loop_nest;

/* The bytes that a loop nest of `selected` keeps its loops and points in. */
size_t slab_loop_nest_size(const slab_box_selection *selected);
/* `order` lists the axes from slowest to fastest. If it is NULL every element is at position 0, for
 * storing one value throughout. */
void slab_loop_nest_init(slab_loop_nest *nest, void *memory, const slab_box_selection *selected,
                         const uint8_t *order);

/* Positions `from` up to `to`. */
typedef struct slab_interval {
    int64_t from;
    int64_t to;
} slab_interval;

/* From the first to just past the last selected position within `bounds`; empty if there is none.
 */
slab_interval slab_loop_nest_touched(const slab_loop_nest *nest, slab_interval bounds);
/* The first selected position at or after `from`, or -1. */
int64_t slab_loop_nest_next(const slab_loop_nest *nest, int64_t from);
/* The interval that starts at the selected position `from` and ends at the first gap of more than
 * `gap` positions, or before `longest` are passed. */
slab_interval slab_loop_nest_interval(const slab_loop_nest *nest, int64_t from, int64_t gap,
                                      int64_t longest);

/* Terms `first` to first + count - 1 of the innermost loop, added to (at, out); and the same again
 * for `more` further terms of the loop around it, which is then evenly spaced. */
typedef struct slab_loop_row {
    const slab_loop *loop;
    int64_t first;
    int64_t count;
    int64_t at;
    int64_t out;
    int64_t more;
} slab_loop_row;

/* Visits the selected elements within `bounds`, row by row, until `visit` returns false. */
bool slab_loop_nest_rows(const slab_loop_nest *nest, slab_interval bounds,
                         bool (*visit)(void *arg, const slab_loop_row *row), void *arg);

static inline int64_t slab_loop_at(const slab_loop *loop, int64_t i)
{
    return (loop->list ? loop->list[i].at - loop->list[0].at : i) * loop->step;
}

static inline int64_t slab_loop_out(const slab_loop *loop, int64_t i)
{
    return loop->list ? loop->list[i].out : i * loop->out_step;
}

#endif
