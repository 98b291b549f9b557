/* The sink that leaves a task's box for the next step to load. */
#ifndef SLAB_RECHUNK_SINK_SCRATCH_H
#define SLAB_RECHUNK_SINK_SCRATCH_H

#include "rechunk/sink/task.h"

extern const slab_sink_ops slab_scratch_sink;

#endif
