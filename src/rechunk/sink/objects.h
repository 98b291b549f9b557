/* The sink that writes whole chunks or shards. */
#ifndef SLAB_RECHUNK_SINK_OBJECTS_H
#define SLAB_RECHUNK_SINK_OBJECTS_H

#include "rechunk/sink/task.h"

extern const slab_sink_ops slab_objects_sink;

#endif
