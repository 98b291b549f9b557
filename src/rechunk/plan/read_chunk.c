#include "rechunk/plan/read_chunk.h"

void slab_read_chunk_of(const slab_output *output, slab_read_chunk *out)
{
    slab_scan_view view = {.var = output->var, .rank = output->scalar ? 0 : output->rank};
    memcpy(view.index, output->index, (size_t)output->var->rank * sizeof *view.index);
    memcpy(view.shape, output->shape, (size_t)output->rank * sizeof *view.shape);
    for (int axis = 0; axis < view.rank; axis++) view.axes[axis] = output->axes[axis];
    slab_read_chunk_init(out, &view);
}
