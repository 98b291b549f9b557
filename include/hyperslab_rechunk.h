/* Rewriting a dataset as a Zarr store of another chunking.
 *
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef HYPERSLAB_RECHUNK_H
#define HYPERSLAB_RECHUNK_H

#include "hyperslab.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Rechunking ---- */

typedef struct slab_dim_size {
    const char *name;
    int64_t size; /* in elements; -1 for the whole dimension */
} slab_dim_size;

/* Runs on the calling thread, as tasks end and about every 50 ms. The figures are decoded bytes
 * summed over all passes, and `done` includes what an earlier run finished. Returning true cancels.
 */
typedef bool (*slab_progress_fn)(void *arg, uint64_t done, uint64_t total);

typedef struct slab_rechunk_options {
    size_t struct_size;
    const slab_dim_size *chunks; /* sizes are chosen for the dimensions left out */
    size_t chunk_count;
    const slab_dim_size *shards; /* one chunk along the dimensions left out */
    size_t shard_count;
    const char *const *variables; /* these and their coordinates; all if there are none */
    size_t variable_count;
    const char *const *isel; /* as for slab_select */
    size_t isel_count;
    const char *const *sel;
    size_t sel_count;
    slab_dtype dtype;       /* of the data variables, unless its kind is NONE */
    int64_t zarr_format;    /* 2 or 3 */
    const char *compressor; /* "blosc-zstd" (NULL), "blosc-lz4", "zstd:5", "gzip", "none", ... */
    const char *scratch;    /* a folder or URL; NULL for inside the target */
    int64_t workers;        /* processes that will share the tasks; 0 if this one does them all */
    double lease;           /* seconds that a dead writer keeps a remote target; 10 */
    slab_progress_fn progress;
    void *progress_arg;
    bool overwrite; /* replace a Zarr store, unless it is this same rechunk unfinished */
} slab_rechunk_options;

#define SLAB_RECHUNK_OPTIONS_INIT                                                                  \
    {sizeof(slab_rechunk_options), NULL, 0,    NULL, 0, NULL, 0,    NULL, 0, NULL, 0,              \
     {SLAB_KIND_NONE, 0, ""},      3,    NULL, NULL, 0, 10,   NULL, NULL, 0}

/* Writes `dataset` to `target` within its context's memory, or finishes an earlier call that had
 * the same sources and options. Until then the target does not open. `options` may be NULL. */
SLAB_API SLAB_CHECK slab_status slab_rechunk(slab_dataset *dataset, const char *target,
                                             const slab_rechunk_options *options, slab_error *err);

/* The same in steps, for a dry run or for many processes. A pass is a list of independent tasks,
 * which may be repeated, and which need all of the pass before. One process calls _begin and
 * _finish; between those, any number call _attach and _run. One thread uses a handle at a time. */
typedef struct slab_rechunker slab_rechunker;

typedef struct slab_rechunk_array {
    const char *name;
    int rank;
    const int64_t *shape;
    const int64_t *chunks;
    const int64_t *shards; /* NULL if it has none */
    slab_dtype dtype;
    const char *method; /* "direct", "reread", "append" or "scratch" */
    size_t passes;
} slab_rechunk_array;

/* Bytes are decoded ones. What is read from the sources is an estimate. */
typedef struct slab_rechunk_pass {
    uint64_t tasks;
    uint64_t bytes; /* that its tasks put out, each an equal share of progress */
    uint64_t bytes_read;
    uint64_t reads;
    uint64_t writes;
} slab_rechunk_pass;

typedef struct slab_rechunk_plan {
    const char *target; /* absolute, and without its query */
    size_t array_count;
    size_t pass_count;
    uint64_t bytes;     /* of the result, decoded */
    uint64_t scratch;   /* the most that is on disk at once */
    uint64_t memory;    /* the most that one process reserves */
    uint64_t done;      /* of the passes' bytes, what was finished when the journal was last read */
    bool complete;      /* the target is finished */
    const char *report; /* all this as lines of text */
} slab_rechunk_plan;

/* Plans, and writes nothing. A budget that is too small is SLAB_ERR_BUDGET. */
SLAB_API SLAB_CHECK slab_status slab_rechunker_new(slab_dataset *dataset, const char *target,
                                                   const slab_rechunk_options *options,
                                                   slab_rechunker **out, slab_error *err);
/* Gives up the target, finished or not. Harmless on NULL. */
SLAB_API void slab_rechunker_close(slab_rechunker *rechunker);

/* These are valid until the next _begin or _attach, which take on the plan of an unfinished target.
 * The last two give NULL past the end. */
SLAB_API const slab_rechunk_plan *slab_rechunker_plan(const slab_rechunker *rechunker);
SLAB_API const slab_rechunk_array *slab_rechunker_array(const slab_rechunker *rechunker,
                                                        size_t index);
SLAB_API const slab_rechunk_pass *slab_rechunker_pass(const slab_rechunker *rechunker,
                                                      size_t index);

/* Checks the target and the disks, and becomes the target's one writer. SLAB_ERR_EXISTS if it holds
 * something else or has a writer. */
SLAB_API SLAB_CHECK slab_status slab_rechunker_begin(slab_rechunker *rechunker, slab_error *err);
/* Joins a rechunk that was begun with `workers` set and the same dataset and options. */
SLAB_API SLAB_CHECK slab_status slab_rechunker_attach(slab_rechunker *rechunker, slab_error *err);
/* The tasks of a pass that the journal does not show as finished. Free `*tasks` with slab_free. */
SLAB_API SLAB_CHECK slab_status slab_rechunker_pending(slab_rechunker *rechunker, size_t pass,
                                                       uint64_t **tasks, size_t *count,
                                                       slab_error *err);
/* Runs tasks of a pass, given in rising order, and enters each in the journal. */
SLAB_API SLAB_CHECK slab_status slab_rechunker_run(slab_rechunker *rechunker, size_t pass,
                                                   const uint64_t *tasks, size_t count,
                                                   slab_error *err);
/* After _begin: runs whatever is left, syncs, writes the metadata and removes the scratch. */
SLAB_API SLAB_CHECK slab_status slab_rechunker_finish(slab_rechunker *rechunker, slab_error *err);
/* After _begin: removes all that this rechunk has written, finished or not. */
SLAB_API SLAB_CHECK slab_status slab_rechunker_discard(slab_rechunker *rechunker, slab_error *err);

#ifdef __cplusplus
}
#endif

#endif
