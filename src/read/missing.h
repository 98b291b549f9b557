/* Chunks that are not there.
 *
 * An absent chunk means fill only if its store is still there afterwards, and does not keep it
 * under another key. A disk is asked about both at once. A server is asked for the array's metadata
 * at the first absence, and the rest waits until the read has ended, when one listing or one chunk
 * that is there may answer for all. */
#ifndef SLAB_READ_MISSING_H
#define SLAB_READ_MISSING_H

#include "read/internal.h"

/* Fails unless a cell or chunk that is not stored may be taken for fill. */
SLAB_CHECK slab_status slab_missing_allowed(const slab_part_read *part_read, slab_error *err);
/* After finding a cell absent: fails if that is because its whole source is gone or changed. */
SLAB_CHECK slab_status slab_missing_check_source(slab_part_read *part_read, slab_error *err);
/* After finding no local file for a cell: fails if the file is there under a nested key. */
SLAB_CHECK slab_status slab_missing_check_not_nested(const slab_part_read *part_read,
                                                     const int64_t *cell, slab_error *err);
/* After a server lacks a cell's object: fails unless that may be taken for fill for now. */
SLAB_CHECK slab_status slab_missing_note(slab_part_read *part_read, const int64_t *cell,
                                         slab_error *err);
/* From a task that follows the read: fails the job unless the fill of a remote part was right. */
SLAB_CHECK slab_status slab_missing_confirm(slab_part_read *part_read, slab_error *err);

#endif
