/* Looking up cells in a chunk table whose pages are loaded one at a time. */
#ifndef SLAB_READ_PAGED_TABLE_H
#define SLAB_READ_PAGED_TABLE_H

#include "read/open_object.h"
#include "read/tiling.h"

/* Copies what the touched cells need of the pages, so that those can be evicted: an entry for each
 * box, with the offset UINT64_MAX if it is not stored, and into `rest` what the entries point at.
 */
SLAB_CHECK slab_status slab_paged_look_up(const slab_part_read *part_read,
                                          const slab_tiling *tiling, slab_entry *found,
                                          slab_buf *rest, slab_error *err);
/* Opens the object of a box's entry. One that holds an inline chunk has it at offset 0. */
SLAB_CHECK slab_status slab_paged_open(slab_part_read *part_read, const slab_buf *rest,
                                       const slab_entry *entry, slab_open_object **out,
                                       slab_error *err);

#endif
