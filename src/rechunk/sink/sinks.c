#include "rechunk/sink/sinks.h"

#include "rechunk/sink/blockwise.h"
#include "rechunk/sink/objects.h"
#include "rechunk/sink/scratch.h"

static const slab_sink_ops *const sinks[] = {
    [SLAB_SINK_OBJECTS] = &slab_objects_sink,
    [SLAB_SINK_BLOCKS] = &slab_blockwise_sink,
    [SLAB_SINK_SCRATCH] = &slab_scratch_sink,
};

const slab_sink_ops *slab_sink_of(const slab_rechunk_step *step)
{
    return sinks[step->sink];
}
