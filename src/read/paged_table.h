/* Looking up cells in a chunk table whose pages are loaded one at a time. */
#ifndef SLAB_READ_PAGED_TABLE_H
#define SLAB_READ_PAGED_TABLE_H

#include "read/open_object.h"
#include "read/tiling.h"

/* What the touched cells need of the pages, so that those can be evicted. */
typedef struct slab_paged_cells {
    slab_entry *entries; /* for each box; the offset is UINT64_MAX if it is not stored */
    slab_buf rest;       /* as in a page */
} slab_paged_cells;

SLAB_CHECK slab_status slab_paged_look_up(const slab_part_read *part_read,
                                          const slab_tiling *tiling, slab_paged_cells *cells,
                                          slab_error *err);
/* Opens the object of a box's entry. One that holds an inline chunk has it at offset 0. */
SLAB_CHECK slab_status slab_paged_open(slab_part_read *part_read, const slab_paged_cells *cells,
                                       size_t box, slab_open_object **out, slab_error *err);
void slab_paged_cells_release(slab_paged_cells *cells);

#endif
