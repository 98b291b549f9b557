/* Keeping the disk's queue full while a task reads many small chunk files one after another. */
#ifndef SLAB_READ_READ_AHEAD_H
#define SLAB_READ_READ_AHEAD_H

#include "read/internal.h"
#include "read/tiling.h"

/* At this box a task has read its first file. If that came from the disk, so will the others. */
#define SLAB_READ_AHEAD_AFTER 2

/* Whether a task with that many boxes of the part has local files to read ahead. */
bool slab_read_ahead_suits(const slab_part *part, size_t boxes);
/* Has the system start to read the files of boxes `first` up to `end` of a local Zarr array. */
void slab_read_ahead(const slab_part_read *part_read, const slab_tiling *tiling, size_t first,
                     size_t end);

#endif
