#include "read/read_ahead.h"

bool slab_read_ahead_suits(const slab_part *part, size_t boxes)
{
    return boxes > SLAB_READ_AHEAD_AFTER && part->map.kind == SLAB_MAP_KEYS &&
           slab_url_is_path(part->source->url);
}

void slab_read_ahead(const slab_part_read *part_read, const slab_tiling *tiling, size_t first,
                     size_t end)
{
    slab_buf path = {0};
    slab_chunk_key_prefix(part_read->part, &path);
    for (size_t index = first, prefix = path.size; index < end && !path.failed; index++) {
        slab_box_selection box;
        int64_t cell[SLAB_MAX_RANK];
        if (!slab_tiling_get(tiling, index, &box)) continue;
        slab_read_cell_of(part_read, &box, cell);
        slab_buf_truncate(&path, prefix);
        slab_chunk_key_append(part_read->part->layout, cell, &path);
        if (!path.failed) slab_store_read_ahead(&part_read->request->io, path.data);
    }
    slab_buf_release(&path);
}
