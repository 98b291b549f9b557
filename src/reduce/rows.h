/* Walking a box row by row, through several arrays at once. */
#ifndef SLAB_REDUCE_ROWS_H
#define SLAB_REDUCE_ROWS_H

#include "base/box.h"

#define SLAB_ROWS_ARRAYS 4

typedef struct slab_rows {
    int64_t length;                 /* of each row */
    int64_t at[SLAB_ROWS_ARRAYS];   /* where this one begins in each array, in elements */
    int64_t step[SLAB_ROWS_ARRAYS]; /* along it */
    int64_t index[SLAB_MAX_RANK];   /* its place in the box */
    int outer;                      /* the axes before this one count rows */
    int arrays;
    const int64_t *size;
    const int64_t *const *strides;
} slab_rows;

/* Stands at the first row of a box that is not empty. Rows run along `inner`, after which all sizes
 * are 1, and take in the axes back to `outermost` as long as every array is contiguous. */
void slab_rows_init(slab_rows *rows, const int64_t *size, int inner, int outermost,
                    const int64_t *const *strides, int arrays);
/* The same with the longest rows there are. */
void slab_rows_longest(slab_rows *rows, const slab_box *box, const int64_t *const *strides,
                       int arrays);
/* False after the last row. */
bool slab_rows_next(slab_rows *rows);

/* Where `box` begins in an array that begins at `origin`, which is zeros if NULL. */
int64_t slab_rows_offset(const slab_box *box, const int64_t *origin, const int64_t *strides);
/* Copies elements of `item` bytes. */
void slab_rows_copy(void *to, const int64_t *to_strides, const void *from,
                    const int64_t *from_strides, const slab_box *box, size_t item);

#endif
