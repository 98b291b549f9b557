/* Choosing the units that a chunk is read in. Apart from uncached runs, the choice does not depend
 * on the selection, so every read of a chunk finds the same cache entries. */
#ifndef SLAB_READ_PLAN_CHUNK_H
#define SLAB_READ_PLAN_CHUNK_H

#include "read/unit_list.h"

/* Reads the selection from the chunk at `location`, or adds its units to `list`. */
SLAB_CHECK slab_status slab_plan_chunk(slab_part_read *part_read,
                                       const slab_box_selection *selected, const int64_t *cell,
                                       slab_chunk_location location, slab_unit_list *list,
                                       slab_error *err);

#endif
