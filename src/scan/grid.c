#include "scan/grid.h"

/* An axis of more boxes than this is cut evenly, so that a grid is always small. */
#define MAX_EDGES (1 << 18)

static int64_t next_edge(const slab_read_chunk *chunk, int axis, int64_t from, int64_t length,
                         int64_t stop)
{
    if (length >= stop - from) return stop;
    int64_t edge = slab_read_chunk_start(chunk, axis, from + length);
    return edge > from ? edge : from + length;
}

slab_status slab_scan_grid_init(slab_scan_grid *grid, const slab_read_chunk *chunk,
                                const slab_box *region, const int64_t *shape, slab_arena *arena,
                                slab_error *err)
{
    grid->rank = region->rank;
    grid->count = 1;
    for (int axis = 0; axis < grid->rank; axis++) {
        int64_t start = region->start[axis], stop = start + region->size[axis];
        int64_t length = grid->shape[axis] = SLAB_MIN(shape[axis], region->size[axis]);
        struct slab_scan_cuts *cuts = &grid->axes[axis];
        *cuts = (struct slab_scan_cuts){start, stop, slab_ceil_div(stop - start, length), NULL};
        if (chunk && chunk->shape[axis] > 1 && cuts->count > 1 && cuts->count <= MAX_EDGES) {
            cuts->count = 0;
            for (int64_t at = start; at < stop; cuts->count++)
                at = next_edge(chunk, axis, at, length, stop);
            int64_t *at = slab_arena_alloc(arena, (size_t)cuts->count + 1, sizeof *at);
            if (!(cuts->at = at)) return slab_fail_memory(err);
            at[0] = start;
            for (int64_t i = 0; i < cuts->count; i++)
                at[i + 1] = next_edge(chunk, axis, at[i], length, stop);
        }
        grid->count *= cuts->count;
    }
    return SLAB_OK;
}

void slab_scan_grid_at(const slab_scan_grid *grid, int64_t number, slab_box *out)
{
    out->rank = grid->rank;
    for (int axis = grid->rank; axis-- > 0;) {
        const struct slab_scan_cuts *cuts = &grid->axes[axis];
        int64_t i = number % cuts->count, step = grid->shape[axis];
        int64_t start = out->start[axis] = cuts->at ? cuts->at[i] : cuts->start + i * step;
        out->size[axis] = cuts->at ? cuts->at[i + 1] - start : SLAB_MIN(step, cuts->stop - start);
        number /= cuts->count;
    }
}
