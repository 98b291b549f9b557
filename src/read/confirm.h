/* Confirming that a source still is what an index file or a pickle describes.
 *
 * A version proves that only while the file stays where it was, and a Zarr store has none. So these
 * keep a hash of what was found, and before bytes are read the source is summarised again. The
 * outcome is cached: for a local file until it changes, and else for one opening. */
#ifndef SLAB_READ_CONFIRM_H
#define SLAB_READ_CONFIRM_H

#include "read/read.h"

/* Summarising takes both the formats and the reader, so it is done above this layer. */
typedef struct slab_summarisers {
    /* The file's version, with a summary of `kind`. */
    slab_status (*file)(const slab_engine *engine, const slab_io *io, const char *url,
                        slab_summary_kind kind, slab_version *out, slab_error *err);
    /* What the labels_hash of a KEYS map would be now. */
    slab_status (*labels)(const slab_engine *engine, const slab_io *io, const slab_part *part,
                          uint64_t *out, slab_error *err);
} slab_summarisers;

/* Both must be called with no memory of the budget held. */

/* Gives the version to expect of a `source` whose own has a summary. */
SLAB_CHECK slab_status slab_confirm_file(const slab_engine *engine, const slab_manifest *manifest,
                                         const slab_var *var, const slab_source *source,
                                         slab_version *out, slab_error *err);
/* Does nothing unless the part's map has a labels_hash. */
SLAB_CHECK slab_status slab_confirm_labels(const slab_engine *engine, const slab_manifest *manifest,
                                           const slab_var *var, const slab_part *part,
                                           slab_error *err);

#endif
