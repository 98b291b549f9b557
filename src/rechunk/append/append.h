/* Appending to a Zarr store.
 *
 * All that changes, from the start of the first chunk that does, is an ordinary rechunk into a
 * store in the target's work folder, which has the target's chunks, types and codecs. So it resumes
 * and is shared among workers like any other. Its chunks then take their places in the target. The
 * last old one gains values that lie beyond the shape, so readers see the old store until its
 * metadata is replaced. Each step may be repeated. */
#ifndef SLAB_RECHUNK_APPEND_APPEND_H
#define SLAB_RECHUNK_APPEND_APPEND_H

#include "rechunk/append/appended.h"
#include "rechunk/append/labels.h"
#include "rechunk/writer.h"

typedef struct slab_append {
    const char *dim;
    const char
        *target; /* the writer's own is the store in its work folder, unless `store` is NULL */
    slab_manifest *store; /* NULL if the target is still to be made */
    int64_t length;       /* of the target, and then what it will be */
    int64_t new_length;
    slab_append_labels labels; /* the sources' */
    int64_t *places;           /* of each of the sources' steps in the target */
    uint8_t *actions;          /* a slab_append_action for each */
    slab_appended recorded;    /* what the target has taken */
    slab_appended given;       /* the sources, with `first` and `count` among their own steps */
    slab_output *whole;        /* each output with all the sources' steps, for comparing */
    bool pooled;   /* the sources' fields are pooled, so the first in `given` stands for all */
    bool compares; /* also the data variables that are not along `dim`; set before preparing */
    slab_lock *lock;
} slab_append;

typedef enum slab_append_action {
    SLAB_APPEND_SKIP,    /* the target has it from these very sources */
    SLAB_APPEND_COMPARE, /* the target has it, from sources that are not known */
    SLAB_APPEND_WRITE
} slab_append_action;

/* Reads the target, and turns the writer's outputs into what must be written. `append` is zeroed,
 * and is released after a failure as well. */
SLAB_CHECK slab_status slab_append_prepare(slab_append *append, slab_writer *writer,
                                           slab_error *err);
/* Whether the target has none of the sources' steps. */
bool slab_append_only_adds(const slab_append *append);
/* In place of slab_writer_begin. */
SLAB_CHECK slab_status slab_append_begin(slab_append *append, slab_writer *writer, slab_error *err);
/* Once the writer is done. */
SLAB_CHECK slab_status slab_append_commit(slab_append *append, slab_writer *writer,
                                          slab_error *err);
void slab_append_release(slab_append *append);

/* `*out` is NULL if there is no Zarr store at `target`. */
SLAB_CHECK slab_status slab_append_open_target(const slab_engine *engine, const slab_io *io,
                                               const char *target, slab_manifest **out,
                                               slab_error *err);
/* The axis of an output that is `dim`, or -1. */
int slab_append_axis(const slab_output *output, const char *dim);

#endif
