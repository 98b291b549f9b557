/* What a unit's file in the directory tier holds, in this order:
 *
 *   the head (record.h), the unit's bytes, the checksums of its lines (lines.h), a clock mark
 *
 * The mark is a hash of the head and of the clock that its stamp was read from. Release 0.1.0 wrote
 * neither of the last two, so its files are read by pieces, and their stamps count for nothing. */
#ifndef SLAB_CACHE_ENTRY_FILE_H
#define SLAB_CACHE_ENTRY_FILE_H

#include "cache/record.h"

/* Where the parts lie, for a unit of `size` bytes. */
size_t slab_entry_data_offset(size_t size);
size_t slab_entry_line_sums_offset(size_t size);
size_t slab_entry_file_size(size_t size);

/* Writes the head last, so that a file which is unfinished is a miss. */
SLAB_CHECK slab_status slab_entry_write(int fd, const slab_record *record, const uint8_t *data,
                                        slab_error *err);
/* Copies and checks the slab_record_span of the unit. `record` is room for its head. */
bool slab_entry_read(int fd, const slab_cache_key *unit, slab_record *record, uint8_t *out);
/* The stamp in a file's head, with a `checked` of 0 unless that is on this process's clock. */
slab_cache_stamp slab_entry_stamp(int fd, const slab_record *record);

#endif
