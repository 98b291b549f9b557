/* The sink that grows local Blosc chunks block by block. */
#ifndef SLAB_RECHUNK_SINK_BLOCKWISE_H
#define SLAB_RECHUNK_SINK_BLOCKWISE_H

#include "rechunk/sink/task.h"

extern const slab_sink_ops slab_blockwise_sink;

#endif
