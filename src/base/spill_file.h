/* Temporary files. They have no name, so they go with the process however it ends. They are in
 * $TMPDIR, or if that is unset or is memory, in /var/tmp. Nothing here waits for another task. */
#ifndef SLAB_BASE_SPILL_FILE_H
#define SLAB_BASE_SPILL_FILE_H

#include "base/error.h"

typedef struct slab_spill slab_spill;

/* An empty file. NULL unless there is a disk with twice `size` free. This and the next set errno if
 * they fail. */
slab_spill *slab_spill_new(uint64_t size);
SLAB_CHECK bool slab_spill_write(slab_spill *spill, uint64_t offset, const void *data, size_t size);
/* What was never written reads as zeros. */
SLAB_CHECK slab_status slab_spill_read(const slab_spill *spill, uint64_t offset, void *out,
                                       size_t size, slab_error *err);
/* Drops a reference. Harmless on NULL. */
void slab_spill_release(slab_spill *spill);

slab_spill *slab_spill_retain(slab_spill *spill);
uint64_t slab_spill_written(const slab_spill *spill);

#endif
