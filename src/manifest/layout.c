/* The geometry of chunk grids. */
#include "manifest/manifest.h"

#include "base/checked.h"

const int64_t *slab_layout_chunk(const slab_layout *layout)
{
    return layout->shard_count ? layout->shards[layout->shard_count - 1].inner : layout->cell;
}

slab_span slab_edges_span_at(const slab_edges *edges, int64_t position)
{
    int64_t low = 0, high = edges->count;
    while (high - low > 1) {
        int64_t middle = low + (high - low) / 2;
        if (edges->at[middle] <= position)
            low = middle;
        else
            high = middle;
    }
    return (slab_span){low, edges->at[low], edges->at[low + 1] - edges->at[low]};
}

slab_span slab_layout_cell_at(const slab_layout *layout, int axis, int64_t position)
{
    const slab_edges *edges = layout->edges ? &layout->edges[axis] : NULL;
    if (edges && edges->at && edges->count > 0) return slab_edges_span_at(edges, position);
    int64_t length = layout->cell[axis], index = position / length;
    return (slab_span){index, index * length, length};
}

slab_span slab_layout_chunk_at(const slab_layout *layout, int axis, int64_t position)
{
    slab_span span = slab_layout_cell_at(layout, axis, position);
    if (layout->shard_count) {
        span.length = slab_layout_chunk(layout)[axis];
        span.start = position - position % span.length;
    }
    return span;
}

int64_t slab_layout_cells(const slab_layout *layout, int axis, int64_t extent)
{
    return extent > 0 ? slab_layout_cell_at(layout, axis, extent - 1).index + 1 : 0;
}

const slab_entry *slab_entries_find(const slab_entry *entries, size_t count, uint64_t cell)
{
    size_t low = cell < count && entries[cell].cell == cell ? cell : 0;
    for (size_t high = low ? low : count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (entries[middle].cell < cell)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && entries[low].cell == cell ? &entries[low] : NULL;
}
