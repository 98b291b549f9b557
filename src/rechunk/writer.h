/* One rechunk, as one process sees it.
 *
 * Until it is finished a target holds, beside chunks:
 *
 *   .hyperslab-journal         the header, which stays
 *   .hyperslab-work/lock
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
    const char *chunks; /* the folder under which tasks write their keys */
    const char *journal;
    const char *work;
    const char *logs;
    const char *growing;
    const char *scratch;

    slab_journal_header header; /* its phase is 0 until the target is begun or attached */
    slab_lock *lock;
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

/* A plan for workers syncs all it writes, since the machine that dies need not be the one that
 * resumes. Any other is checked on resuming, if it writes to a file system. */
static inline bool slab_writer_syncs(const slab_writer *writer)
{
    return writer->plan.machine.workers > 0;
}

/* ---- target.c ---- */

SLAB_CHECK slab_status slab_writer_begin(slab_writer *writer, slab_error *err);
SLAB_CHECK slab_status slab_writer_attach(slab_writer *writer, slab_error *err);
SLAB_CHECK slab_status slab_writer_discard(slab_writer *writer, slab_error *err);
/* Fails unless the target is still this run's. */
SLAB_CHECK slab_status slab_writer_check(slab_writer *writer, slab_error *err);
SLAB_CHECK slab_status slab_writer_set_phase(slab_writer *writer, slab_journal_phase phase,
                                             slab_error *err);

/* ---- commit.c ---- */

/* Once every task is finished, makes the target a Zarr store. */
SLAB_CHECK slab_status slab_writer_commit(slab_writer *writer, slab_error *err);
/* Removes the scratch and all that is in the work folder but the lock. */
SLAB_CHECK slab_status slab_writer_tidy(slab_writer *writer, slab_error *err);
/* Removes a store's documents and then the rest, apart from the journal and the lock. */
SLAB_CHECK slab_status slab_writer_clear(slab_writer *writer, slab_error *err);
/* The hash of the root's metadata and of the names of all chunks and documents, as they are now. A
 * chunk that has gone would read as fill. */
SLAB_CHECK slab_status slab_writer_store_hash(const slab_writer *writer, slab_hash *out,
                                              slab_error *err);

/* ---- logs.c ---- */

SLAB_CHECK slab_status slab_writer_log(slab_writer *writer, const slab_journal_entry *records,
                                       size_t count, slab_error *err);
/* Reads the logs that are new, and marks the tasks that are finished or no longer needed. */
SLAB_CHECK slab_status slab_writer_catch_up(slab_writer *writer, slab_error *err);
void slab_writer_mark(slab_writer *writer, uint64_t task);
bool slab_writer_step_finished(const slab_writer *writer, const slab_rechunk_step *step);

/* ---- runner.c ---- */

/* Runs tasks, given in rising order, and logs them. */
SLAB_CHECK slab_status slab_writer_run(slab_writer *writer, const uint64_t *tasks, size_t count,
                                       slab_error *err);
/* Runs every task that is not finished. */
SLAB_CHECK slab_status slab_writer_run_rest(slab_writer *writer, slab_error *err);
/* Calls the progress function. */
SLAB_CHECK slab_status slab_writer_report(const slab_writer *writer, slab_error *err);

/* ---- sources.c ---- */

/* The two halves of the fingerprint. `digest` is the dataset's. */
slab_hash slab_request_hash(const slab_outputs *outputs, const slab_rechunk_options *options,
                            const char *digest);
SLAB_CHECK slab_status slab_sources_hash(const slab_writer *writer, slab_hash *out,
                                         slab_error *err);

/* ---- sparing.c ---- */

/* SLAB_ERR_EXISTS if the target holds a source, or lies in one. */
SLAB_CHECK slab_status slab_rechunk_check_disjoint(const slab_writer *writer, slab_error *err);

/* ---- disk.c ---- */

/* SLAB_ERR_STORE, with the amount that would do, if what is left to write will not fit. */
SLAB_CHECK slab_status slab_writer_check_disks(const slab_writer *writer, slab_error *err);

#endif
