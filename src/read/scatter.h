/* Storing decoded elements into the result. A row that needs no conversion goes through one kernel.
 * Any other passes through a tile that stays in the CPU's first-level cache. */
#ifndef SLAB_READ_SCATTER_H
#define SLAB_READ_SCATTER_H

#include "codec/kernels/kernels.h"
#include "read/convert.h"
#include "read/loop_nest.h"

/* Stores the selected elements among those of a chunk that are in `view`: `count` from `first`.
 * Variable-length elements are slab_strings in the view, and are copied. */
SLAB_CHECK slab_status slab_scatter(const slab_converter *converter, const slab_loop_nest *nest,
                                    slab_decoded view, int64_t first, int64_t count,
                                    slab_error *err);
/* The same from planes, which must suit the stored type. */
SLAB_CHECK slab_status slab_scatter_planes(const slab_converter *converter,
                                           const slab_loop_nest *nest, const slab_planes *planes,
                                           int64_t first, int64_t count, slab_error *err);
/* Stores one native element of the stored type, or zeros if it is NULL, throughout a loop nest. */
SLAB_CHECK slab_status slab_scatter_fill(const slab_converter *converter,
                                         const slab_loop_nest *nest, const void *value,
                                         slab_error *err);
/* Where the elements of `interval` go if they can be fetched straight into the result, else NULL.
 */
uint8_t *slab_scatter_direct(const slab_converter *converter, const slab_loop_nest *nest,
                             slab_interval interval);

#endif
