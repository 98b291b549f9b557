/* The sink that leaves a task's box for the next step to load. */
#ifndef SLAB_RECHUNK_SINK_SCRATCH_H
#define SLAB_RECHUNK_SINK_SCRATCH_H

#include "rechunk/sink/task.h"

extern const slab_sink_ops slab_scratch_sink;

/* Loads a task from the scratch of the step before. */
SLAB_CHECK slab_status slab_scratch_load(slab_rechunk_task *task, slab_error *err);
SLAB_CHECK slab_status slab_scratch_remove(const slab_writer *writer, const slab_rechunk_step *step,
                                           slab_error *err);

#endif
