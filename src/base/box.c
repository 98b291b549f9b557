#include "base/box.h"

slab_box slab_box_of_shape(const int64_t *shape, int rank)
{
    slab_box box = {.rank = rank};
    for (int axis = 0; axis < rank; axis++) box.size[axis] = shape[axis];
    return box;
}

int64_t slab_volume(const int64_t *shape, int rank)
{
    int64_t volume = 1;
    for (int axis = 0; axis < rank; axis++) volume *= shape[axis];
    return volume;
}

bool slab_box_intersect(const slab_box *a, const slab_box *b, slab_box *out)
{
    out->rank = a->rank;
    for (int axis = 0; axis < a->rank; axis++) {
        int64_t start = SLAB_MAX(a->start[axis], b->start[axis]);
        int64_t stop = SLAB_MIN(a->start[axis] + a->size[axis], b->start[axis] + b->size[axis]);
        if (stop <= start) return false;
        out->start[axis] = start;
        out->size[axis] = stop - start;
    }
    return true;
}

int64_t slab_piece_offset(const slab_box *whole, const slab_box *piece)
{
    int64_t offset = 0, inner = 1;
    for (int axis = whole->rank; axis-- > 0;) {
        offset = offset * piece->size[axis] + (piece->start[axis] - whole->start[axis]) * inner;
        inner *= whole->size[axis];
    }
    return offset;
}

int64_t slab_box_run(const slab_box *box, int64_t first, int64_t count, slab_box *out)
{
    int64_t volume = 1;
    bool whole_rows = true;
    out->rank = box->rank;
    for (int axis = box->rank; axis-- > 0;) {
        int64_t at = first % box->size[axis];
        first /= box->size[axis];
        out->start[axis] = box->start[axis] + at;
        out->size[axis] = whole_rows ? SLAB_MIN(box->size[axis] - at, count / volume) : 1;
        volume *= out->size[axis];
        whole_rows = whole_rows && out->size[axis] == box->size[axis];
    }
    return volume;
}

void slab_shape_cut(int64_t *shape, int rank, int64_t volume)
{
    for (int axis = rank; axis-- > 0;) {
        int64_t length = shape[axis];
        shape[axis] = SLAB_MAX(SLAB_MIN(length, volume), 1);
        volume = shape[axis] < length ? 1 : volume / shape[axis];
    }
}

void slab_shape_grow(int64_t *shape, const int64_t *limit, int rank, int64_t volume)
{
    for (int axis = rank; axis-- > 0;) {
        int64_t times = SLAB_MAX(volume / slab_volume(shape, rank), 1);
        shape[axis] = SLAB_MIN(shape[axis] * times, limit[axis]);
        if (shape[axis] < limit[axis]) return;
    }
}

void slab_shape_strides(const int64_t *shape, int rank, int64_t *strides)
{
    for (int axis = rank; axis-- > 0;)
        strides[axis] = axis + 1 < rank ? strides[axis + 1] * shape[axis + 1] : 1;
}

int64_t slab_box_cells(const slab_box *box, const int64_t *cell)
{
    int64_t count = 1;
    for (int axis = 0; axis < box->rank; axis++)
        count *= slab_ceil_div(box->size[axis], cell[axis]);
    return count;
}

void slab_box_cell(const slab_box *box, const int64_t *cell, int64_t index, slab_box *out)
{
    out->rank = box->rank;
    for (int axis = box->rank; axis-- > 0;) {
        int64_t along = slab_ceil_div(box->size[axis], cell[axis]);
        out->start[axis] = box->start[axis] + index % along * cell[axis];
        out->size[axis] = cell[axis];
        index /= along;
    }
}

void slab_tiles_at(const slab_tiles *tiling, int64_t number, slab_box *out)
{
    out->rank = tiling->rank;
    for (int axis = tiling->rank; axis-- > 0;) {
        const struct slab_tile_edges *cuts = &tiling->axes[axis];
        const int64_t *at = &cuts->at[number % cuts->count];
        out->start[axis] = at[0];
        out->size[axis] = at[1] - at[0];
        number /= cuts->count;
    }
}

static int64_t tile_holding(const struct slab_tile_edges *cuts, int64_t position)
{
    int64_t low = 0, high = cuts->count - 1;
    while (low < high) {
        int64_t middle = (low + high + 1) / 2;
        if (cuts->at[middle] <= position)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

void slab_pieces_of(const slab_tiles *tiling, const slab_box *box, slab_pieces *out)
{
    out->tiling = tiling;
    out->box = box;
    out->count = 1;
    for (int axis = 0; axis < box->rank; axis++) {
        const struct slab_tile_edges *cuts = &tiling->axes[axis];
        int64_t last = tile_holding(cuts, box->start[axis] + box->size[axis] - 1);
        out->first[axis] = tile_holding(cuts, box->start[axis]);
        out->along[axis] = last - out->first[axis] + 1;
        out->count *= out->along[axis];
    }
}

int64_t slab_pieces_at(const slab_pieces *pieces, int64_t index, slab_box *out)
{
    const slab_box *box = pieces->box;
    int64_t number = 0, inner = 1;
    out->rank = box->rank;
    for (int axis = box->rank; axis-- > 0;) {
        const struct slab_tile_edges *cuts = &pieces->tiling->axes[axis];
        int64_t tile = pieces->first[axis] + index % pieces->along[axis];
        int64_t stop = SLAB_MIN(cuts->at[tile + 1], box->start[axis] + box->size[axis]);
        out->start[axis] = SLAB_MAX(cuts->at[tile], box->start[axis]);
        out->size[axis] = stop - out->start[axis];
        index /= pieces->along[axis];
        number += tile * inner;
        inner *= cuts->count;
    }
    return number;
}
