/* Reading .slab index files. */
#ifndef SLAB_FORMAT_SLAB_INDEX_FILE_H
#define SLAB_FORMAT_SLAB_INDEX_FILE_H

#include "format/format.h"
#include "manifest/serial/wire.h"

bool slab_index_file_detect(const uint8_t *head, size_t size);
/* Fills the manifest as it was saved, its `format` and `source` included. */
SLAB_CHECK slab_status slab_index_file_open(const slab_format_request *request, slab_error *err);
/* Part of opening: points the sources of an index that was saved in the folder `saved_in` at where
 * they are now, and refuses those that it may not name. */
SLAB_CHECK slab_status slab_index_file_place(const slab_format_request *request,
                                             const char *saved_in, slab_source *sources,
                                             size_t count, slab_error *err);
/* The bytes that export/file_records.h describes. There are none if the file is absent, is not an
 * index file, has none or is damaged. */
SLAB_CHECK slab_status slab_index_file_records(const slab_io *io, const char *url,
                                               slab_arena *arena, slab_wire *out, slab_error *err);
/* Loads the table of an INDEXED map. */
SLAB_CHECK slab_status slab_index_file_table(const slab_io *io, const slab_part *part,
                                             slab_entry **entries, size_t *count, slab_error *err);

#endif
