/* One rechunk, as one process sees it.
 *
 * Until it is finished a target holds, beside chunks:
 *
 *   .hyperslab-journal         the header, which stays
 *   .hyperslab-work/lock
 *   .hyperslab-work/journal    the header of an overwrite, while the other is the old store's
 *   .hyperslab-work/new/       an overwrite's chunks, on a file system
 *   .hyperslab-work/logs/      finished tasks
 *   .hyperslab-work/growing/   chunks that are being appended to
 *   .hyperslab-work/scratch/   unless the scratch is elsewhere */
#ifndef SLAB_RECHUNK_WRITER_H
#define SLAB_RECHUNK_WRITER_H

#include "rechunk/plan/plan.h"
#include "rechunk/target/journal.h"
#include "rechunk/target/lock.h"

#define SLAB_JOURNAL_NAME ".hyperslab-journal"
#define SLAB_WORK_NAME ".hyperslab-work"
#define SLAB_APPENDED_NAME ".hyperslab-sources" /* see append/appended.h */
#define SLAB_RECORDS_IN_LOG 256

typedef struct slab_writer {
    slab_engine engine;
    slab_rechunk_options options; /* its pointers lead into `arena` */
    slab_arena arena;
    slab_outputs outputs;
    slab_rechunk_schedule plan;

    slab_url_secrets queries;
    slab_io io;
    const char *target;
    const char *chunks;  /* the folder under which tasks write their keys */
    const char *journal; /* this run's: one of the next two */
    const char *root_journal;
    const char *overwrite_journal;
    const char *staging;
    const char *work;
    const char *logs;
    const char *growing;
    const char *scratch;

    slab_journal_header header; /* its phase is 0 until the target is begun or attached */
    bool sources_certain;       /* any rewrite of a source would change `header.sources` */
    slab_lock *lock;
    bool replacing; /* it builds beside an old store */
    bool reused;
    bool folder_given; /* the target's folder was there, and was not a rechunk's */
    bool attached;
    bool resuming;       /* the logs being read are those of an earlier call */
    bool untidy;         /* a killed process may have left partial files */
    uint8_t *finished;   /* for each task */
    uint64_t done_bytes; /* of those */
    slab_dict logs_read;

    struct { /* the log being added to */
        uint64_t name;
        size_t count;
        slab_journal_entry records[SLAB_RECORDS_IN_LOG];
    } log;
} slab_writer;

/* The keys that chunks have in a finished target. */
static inline slab_output_keys slab_writer_final_keys(const slab_writer *writer)
{
    return writer->outputs.zarr_format == 3 ? SLAB_OUTPUT_KEYS_V3 : SLAB_OUTPUT_KEYS_V2;
}

/* A plan for workers syncs all it writes, since the machine that dies need not be the one that
 * resumes. Any other is checked on resuming, if it writes to a file system. */
static inline bool slab_writer_syncs(const slab_writer *writer)
{
    return writer->plan.machine.workers > 0;
}

#endif
