/* Hashes of what a source holds, by which read/confirm.h recognises it. Index files and pickles
 * store them, so what they cover is part of those formats. */
#ifndef SLAB_EXPORT_SUMMARY_H
#define SLAB_EXPORT_SUMMARY_H

#include "read/confirm.h"

extern const slab_summarisers slab_summarisers_of_sources;

/* A source as it is now. Zero-initialise, and release after a failure too. */
typedef struct slab_summary_source {
    slab_manifest *opened;
    slab_manifest *inlined; /* the same variables, with the coordinates' values */
    slab_version version;   /* of a file, with its summary */
} slab_summary_source;

/* Opens a file for a summary of its description. */
SLAB_CHECK slab_status slab_summary_describe_file(const slab_engine *engine, const slab_io *io,
                                                  const char *url, slab_summary_source *out,
                                                  slab_error *err);
void slab_summary_source_release(slab_summary_source *source);

/* Gives `expected`, or if that is NULL the file's version, with the summary of a sample. */
SLAB_CHECK slab_status slab_summary_sample_file(const slab_io *io, const char *url,
                                                const slab_version *expected, slab_version *out,
                                                slab_error *err);

/* The labels_hash and times_hash of a KEYS map, from its store as it is now. */
SLAB_CHECK slab_status slab_summary_of_labels(const slab_engine *engine, const slab_io *io,
                                              const slab_part *part, uint64_t *labels,
                                              uint64_t *times, slab_error *err);
/* Sets the times_hash of the maps of a store that has just been opened, and is not shared yet. A
 * join may convert the times, and then nothing else tells that they are no longer the store's. */
SLAB_CHECK slab_status slab_summary_note_times(const slab_engine *engine, slab_manifest *store,
                                               slab_error *err);

/* Of a variable's name, type, shape, dimensions, attributes and values. */
SLAB_CHECK slab_status slab_summary_of_var(const slab_engine *engine, const slab_manifest *manifest,
                                           const slab_var *var, uint64_t *out, slab_error *err);

#endif
