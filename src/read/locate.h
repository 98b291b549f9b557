/* From a part's selection to the stored bytes of each chunk that it touches. */
#ifndef SLAB_READ_LOCATE_H
#define SLAB_READ_LOCATE_H

#include "read/internal.h"

/* `selected` is in the part's stored positions. */
SLAB_CHECK slab_status slab_locate_part(slab_part_read *part_read,
                                        const slab_box_selection *selected, slab_error *err);

#endif
