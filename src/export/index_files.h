/* The files that an index points into: their versions and summaries, and the records of those that
 * were opened as sources. */
#ifndef SLAB_EXPORT_INDEX_FILES_H
#define SLAB_EXPORT_INDEX_FILES_H

#include "export/file_records.h"
#include "export/index_tables.h"

/* Set the first three members and zero the rest. */
typedef struct slab_index_files {
    slab_index_tables *tables;
    const slab_file_records *earlier; /* of the index that is being replaced */
    const slab_manifest *compared;    /* the dataset, if its join read its static variables */
    struct slab_index_file *items;
    size_t count;
    size_t capacity;
    slab_dict places;
    size_t first; /* of the batch in hand */
    slab_buf records;
} slab_index_files;

/* Notes a file, and points `source` at the version that slab_index_files_summarise will complete.
 * `kind` is DESCRIPTION for a file that was opened, and SAMPLE for the target of a reference. */
SLAB_CHECK slab_status slab_index_files_add(slab_index_files *files, slab_source *source,
                                            slab_summary_kind kind, slab_error *err);
/* Looks at each file that has no summary yet, and makes the records. The dataset's tables must have
 * been stored. SLAB_ERR_CHANGED if a file is not the one that was opened. */
SLAB_CHECK slab_status slab_index_files_summarise(slab_index_files *files, slab_error *err);
void slab_index_files_release(slab_index_files *files);

#endif
