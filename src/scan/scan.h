/* Going through a view of any size, or two side by side, one box at a time. */
#ifndef SLAB_SCAN_SCAN_H
#define SLAB_SCAN_SCAN_H

#include "scan/read_chunk.h"

typedef enum slab_scan_order {
    SLAB_SCAN_ANY_ORDER,   /* visits run on the pool, side by side */
    SLAB_SCAN_CHUNK_ORDER, /* on the calling thread, in a fixed order that decodes a chunk once */
    SLAB_SCAN_C_ORDER      /* likewise, but each box begins where the last one ended */
} slab_scan_order;

/* `values` has each view's, in C order. They are gone after the visit. */
typedef slab_status (*slab_scan_visit_fn)(void *arg, const slab_box *box, void *const *values,
                                          slab_error *err);

/* There are one or two views, of one shape. Boxes follow the first one's chunks. `visit` may be
 * NULL. Takes about half of the budget at most, unless a single read needs more. */
SLAB_CHECK slab_status slab_scan_views(const slab_engine *engine, const slab_scan_view *views,
                                       int count, slab_scan_order order, slab_scan_visit_fn visit,
                                       void *arg, slab_error *err);

/* The share of `memory` that a scan gives to reading by `chunk`. */
uint64_t slab_scan_read_share(const slab_read_chunk *chunk, uint64_t memory, int threads);
/* How many tasks keep the threads busy. */
size_t slab_scan_width(bool remote, int threads);

#endif
