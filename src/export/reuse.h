/* Opening files from the records of an earlier index, where they have not changed. */
#ifndef SLAB_EXPORT_REUSE_H
#define SLAB_EXPORT_REUSE_H

#include "export/file_records.h"
#include "format/format.h"

/* Zero-initialise. */
typedef struct slab_reuse {
    const slab_engine *engine;
    const slab_io *io;
    const char *const *urls;
    slab_file_records records;
    const slab_file_record **current; /* for each url; NULL if it must be opened */
    slab_dict static_names;
    slab_dict holders;   /* from a static variable's hash to the first file that has it */
    slab_manifest *kept; /* keeps those files' manifests */
} slab_reuse;

/* Loads the records of `index`, which need not exist, and asks for the version of each url that has
 * one. The arguments must outlive `reuse`. */
SLAB_CHECK slab_status slab_reuse_begin(slab_reuse *reuse, const slab_engine *engine,
                                        const slab_io *io, const char *index,
                                        const char *const *urls, size_t count, slab_error *err);
/* As slab_format_open, for one of those urls. Thread-safe. */
SLAB_CHECK slab_status slab_reuse_open(const slab_reuse *reuse, size_t index,
                                       const slab_format_options *options, slab_manifest **out,
                                       slab_error *err);
void slab_reuse_release(slab_reuse *reuse);

#endif
