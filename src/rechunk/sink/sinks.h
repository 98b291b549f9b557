/* The table of sinks. */
#ifndef SLAB_RECHUNK_SINK_SINKS_H
#define SLAB_RECHUNK_SINK_SINKS_H

#include "rechunk/sink/task.h"

const slab_sink_ops *slab_sink_of(const slab_rechunk_step *step);

#endif
