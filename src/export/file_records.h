/* What an index file remembers of each NetCDF or HDF5 file alone, so that the files can be joined
 * again with others, and only those that are new or changed be opened.
 *
 * A record is a url, a version, the names and hashes of the file's static variables, and its
 * manifest. A static variable is one that the join compared and took from one file: a later join
 * need not read those whose hashes agree. */
#ifndef SLAB_EXPORT_FILE_RECORDS_H
#define SLAB_EXPORT_FILE_RECORDS_H

#include "read/read.h"

/* The most bytes of a static variable. A larger one is compared again. */
#define SLAB_FILE_RECORD_MAX_STATIC (16 * SLAB_MIB)

typedef struct slab_static_var {
    const char *name;
    uint64_t hash; /* by slab_summary_of_var */
} slab_static_var;

typedef struct slab_file_record {
    const char *url;
    slab_version version; /* with its summary */
    const slab_static_var *statics;
    size_t static_count;
    const uint8_t *manifest; /* serialised */
    size_t manifest_size;
} slab_file_record;

/* Zero-initialise. */
typedef struct slab_file_records {
    slab_arena arena;
    const char *index; /* its url */
    uint64_t wire_version;
    slab_file_record *items;
    size_t count;
    size_t capacity;
    slab_dict places; /* by url */
} slab_file_records;

/* Finds none if there is no index file at `url`, or if it has none that are intact. */
SLAB_CHECK slab_status slab_file_records_load(slab_file_records *records, const slab_io *io,
                                              const char *url, slab_error *err);
/* NULL if there is none. */
const slab_file_record *slab_file_records_find(const slab_file_records *records, const char *url);
/* An unsealed manifest, with the secrets that `io` has for the file and the index. */
SLAB_CHECK slab_status slab_file_record_decode(const slab_file_records *records,
                                               const slab_file_record *record, const slab_io *io,
                                               slab_manifest **out, slab_error *err);
/* Appends a record. Its own `manifest` is ignored for the one given. */
SLAB_CHECK slab_status slab_file_record_encode(const slab_file_record *record,
                                               const slab_manifest *manifest, slab_buf *out,
                                               slab_error *err);
void slab_file_records_release(slab_file_records *records);

#endif
