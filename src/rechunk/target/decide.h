/* Deciding from what a target holds whether to start, replace, resume, reuse or refuse. */
#ifndef SLAB_RECHUNK_TARGET_DECIDE_H
#define SLAB_RECHUNK_TARGET_DECIDE_H

#include "rechunk/writer.h"

typedef enum slab_target_action {
    SLAB_TARGET_START,   /* in place: there is no store to keep */
    SLAB_TARGET_REPLACE, /* beside the store that is there */
    SLAB_TARGET_RESUME,
    SLAB_TARGET_SWAP, /* an overwrite was stopped in its swap: finish that, and decide again */
    SLAB_TARGET_REUSE
} slab_target_action;

typedef struct slab_target_journal {
    bool found;
    slab_error problem; /* why it cannot be read; its code is SLAB_OK if it can */
    slab_journal_header header;
    slab_buf bytes;
} slab_target_journal;

/* Zero-initialise. */
typedef struct slab_target_decision {
    slab_target_action action;
    bool resumes_overwrite;
    bool unfinished;      /* the root's journal is that of a rechunk which may have left chunks */
    const char *restarts; /* why this same rechunk is not resumed, or NULL */
    bool has_work;
    bool has_appended; /* the record of what appends put there */
    bool is_zarr;      /* its root has metadata */
    bool has_others;   /* files beside the journal and the work folder */
    slab_target_journal root;
    slab_target_journal overwrite;
} slab_target_decision;

/* Changes nothing in the target. SLAB_ERR_EXISTS refuses it. */
SLAB_CHECK slab_status slab_target_decide(slab_writer *writer, slab_target_decision *out,
                                          slab_error *err);
void slab_target_decision_release(slab_target_decision *decision);

#endif
