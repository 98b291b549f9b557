/* A task: one box, loaded and put out. */
#ifndef SLAB_RECHUNK_SINK_TASK_H
#define SLAB_RECHUNK_SINK_TASK_H

#include "rechunk/sink/gather.h"
#include "rechunk/writer.h"
#include "store/write_back.h"

typedef struct slab_rechunk_task {
    const slab_writer *writer;
    const slab_rechunk_step *step;
    int64_t number; /* of its tile */
    slab_tiled_buffer loaded;
    slab_budget *units;
    slab_write_back *write_back;
    bool checked; /* it keeps a checksum, and not just a count of its writes */
    _Atomic uint64_t checksum;
} slab_rechunk_task;

/* A task with no memory yet. */
void slab_task_init(slab_rechunk_task *task, const slab_writer *writer, uint64_t number);
SLAB_CHECK slab_status slab_task_unit(const slab_rechunk_task *task, slab_workbuf **out,
                                      slab_error *err);
/* Adds a write to the checksum. */
void slab_task_wrote(slab_rechunk_task *task, const struct slab_piece *pieces, size_t count,
                     uint64_t salt);

/* What a kind of sink does. */
typedef struct slab_sink_ops {
    /* Puts a loaded task out, in parallel. */
    slab_status (*put)(slab_rechunk_task *task, slab_error *err);
    /* Sums what such a task has stored, for comparing with its checksum. Fails if some is missing.
     */
    slab_status (*sum)(const slab_rechunk_task *task, const slab_workbuf *buffer, uint64_t *sum,
                       slab_error *err);
    /* Gives a finished step's chunks their keys. It may be repeated. NULL if they have them. */
    slab_status (*publish)(const slab_writer *writer, const slab_rechunk_step *step,
                           slab_error *err);
} slab_sink_ops;

SLAB_CHECK slab_status slab_objects_put(slab_rechunk_task *task, slab_error *err);

#endif
