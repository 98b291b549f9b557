/* Storing decoded elements into the result. A row that needs no conversion goes through one kernel.
 * Any other passes through a tile that stays in the CPU's first-level cache. */
#ifndef SLAB_READ_SCATTER_H
#define SLAB_READ_SCATTER_H

#include "read/loop_nest.h"
#include "read/normalise.h"

/* The caller's buffer, and what was asked of the values. */
typedef struct slab_result {
    uint8_t *data;
    slab_dtype type;
    const slab_unpack *decode; /* or NULL */
    const slab_norm *norm;     /* or NULL */
    bool large;                /* it will not stay in the CPU's cache anyway */
} slab_result;

/* The way from one part's stored elements to the result's. */
typedef struct slab_converter {
    const slab_result *result;
    slab_dtype from;
    uint32_t swap; /* the size of the words to reverse, or 0 */
    int count;
    struct slab_converter_stage {
        slab_dtype type;           /* cast to this */
        const slab_unpack *unpack; /* and then apply this, unless NULL */
        bool normalise;
    } stages[5];
    uint32_t widest; /* element on the way */
    bool verbatim;   /* the stored bytes are the result's */
} slab_converter;

void slab_converter_init(slab_converter *converter, const slab_var *var, const slab_part *part,
                         const slab_result *result);

/* Stores the selected elements among those of a chunk that are in `view`: `count` from `first`.
 * Variable-length elements are slab_strings in the view, and are copied. */
SLAB_CHECK slab_status slab_scatter(const slab_converter *converter, const slab_loop_nest *nest,
                                    slab_decoded view, int64_t first, int64_t count,
                                    slab_error *err);
/* Stores one native element of the stored type, or zeros if it is NULL, throughout a loop nest. */
SLAB_CHECK slab_status slab_scatter_fill(const slab_converter *converter,
                                         const slab_loop_nest *nest, const void *value,
                                         slab_error *err);
/* Where the elements of `interval` go if they can be fetched straight into the result, else NULL.
 */
uint8_t *slab_scatter_direct(const slab_converter *converter, const slab_loop_nest *nest,
                             slab_interval interval);

#endif
