#include "read/tiling.h"

#include "base/checked.h"
#include "base/mem.h"

static slab_span span_at(const slab_tiling_grid *grid, int axis, int64_t position)
{
    if (grid->extent && position >= grid->extent[axis])
        return (slab_span){SLAB_TILING_BEYOND, grid->extent[axis], INT64_MAX - grid->extent[axis]};
    return grid->span_at(grid->arg, axis, position);
}

static slab_status add_cut(slab_tiling *tiling, int64_t cut, slab_error *err)
{
    SLAB_TRY(slab_grow((void *)&tiling->cuts, &tiling->cut_capacity,
                       SLAB_MAX(tiling->cut_count + 1, 16), sizeof cut, err));
    tiling->cuts[tiling->cut_count++] = cut;
    return SLAB_OK;
}

static slab_status cut_axis(slab_tiling *tiling, int axis, slab_error *err)
{
    const slab_axis_selection *positions = &tiling->selected.axes[axis];
    const slab_tiling_grid *grid = &tiling->grid;
    for (int64_t i = 0; i < positions->count;) {
        SLAB_TRY(add_cut(tiling, i, err));
        if (positions->coords) break;
        slab_span span = span_at(grid, axis, slab_axis_selection_at(positions, i));
        if (span.index == SLAB_TILING_BEYOND) break;
        int64_t stop = span.start + span.length;
        i = slab_axis_selection_find(positions, i,
                                     grid->extent ? SLAB_MIN(stop, grid->extent[axis]) : stop);
    }
    return add_cut(tiling, positions->count, err);
}

/* Appends a digit for `axis` to the number of each point's box. All points beyond get one number.
 */
static void number_points(const slab_tiling *tiling, int axis)
{
    const slab_box_selection *selected = &tiling->selected;
    const slab_axis_selection *positions = &selected->axes[axis];
    int64_t last = 0;
    for (int64_t i = 0; i < selected->point_count; i++)
        last = SLAB_MAX(last, slab_axis_selection_point(positions, selected->points[i].out));
    if (tiling->grid.extent) last = SLAB_MIN(last, SLAB_MAX(tiling->grid.extent[axis] - 1, 0));
    int64_t radix = span_at(&tiling->grid, axis, last).index + 1;
    for (int64_t i = 0; i < selected->point_count; i++) {
        slab_index_pair *point = &selected->points[i];
        int64_t index =
            span_at(&tiling->grid, axis, slab_axis_selection_point(positions, point->out)).index;
        bool beyond = index == SLAB_TILING_BEYOND || point->at == SLAB_TILING_BEYOND;
        point->at = beyond ? SLAB_TILING_BEYOND : point->at * radix + index;
    }
}

static slab_status cut_points(slab_tiling *tiling, slab_error *err)
{
    slab_box_selection *selected = &tiling->selected;
    SLAB_TRY(add_cut(tiling, 0, err));
    if (!selected->points) return add_cut(tiling, 0, err);
    if (!selected->owns_points) {
        selected->points = tiling->points =
            slab_memdup(selected->points, (size_t)selected->point_count * sizeof *selected->points);
        if (!selected->points) return slab_fail_memory(err);
    }
    for (int64_t i = 0; i < selected->point_count; i++) selected->points[i].at = 0;
    for (int axis = 0; axis < selected->rank; axis++) {
        if (selected->axes[axis].coords) number_points(tiling, axis);
    }
    slab_index_pairs_sort(selected->points, selected->point_count);
    for (int64_t i = 1; i < selected->point_count; i++) {
        if (selected->points[i].at != selected->points[i - 1].at) SLAB_TRY(add_cut(tiling, i, err));
    }
    return add_cut(tiling, selected->point_count, err);
}

slab_status slab_tiling_init(slab_tiling *tiling, const slab_box_selection *selected,
                             slab_tiling_grid grid, slab_error *err)
{
    tiling->grid = grid;
    tiling->count = 1;
    tiling->cuts = NULL;
    tiling->points = NULL;
    tiling->cut_count = tiling->cut_capacity = 0;
    slab_box_selection_copy(&tiling->selected, selected);
    for (int axis = 0; axis <= selected->rank; axis++) {
        size_t first = tiling->cut_count;
        SLAB_TRY(axis < selected->rank ? cut_axis(tiling, axis, err) : cut_points(tiling, err));
        tiling->along[axis] = (struct slab_tiling_cuts){first, tiling->cut_count - first - 1};
        tiling->count *= tiling->along[axis].count;
    }
    return SLAB_OK;
}

/* Takes the digit of `number` that belongs to `axis`, and returns its pair of cuts. */
static const int64_t *take_digit(const slab_tiling *tiling, int axis, size_t *number)
{
    struct slab_tiling_cuts along = tiling->along[axis];
    if (along.count == 1) return tiling->cuts + along.first;
    size_t digit = *number % along.count;
    *number /= along.count;
    return tiling->cuts + along.first + digit;
}

bool slab_tiling_get(const slab_tiling *tiling, size_t number, slab_box_selection *out)
{
    const slab_box_selection *selected = &tiling->selected;
    memcpy(out, selected, offsetof(slab_box_selection, box));
    for (int axis = selected->rank - 1; axis >= 0; axis--) {
        const int64_t *cut = take_digit(tiling, axis, &number);
        slab_axis_selection *positions = &out->axes[axis];
        *positions = selected->axes[axis];
        positions->count = cut[1] - cut[0];
        positions->at += cut[0] * positions->step;
        positions->out += cut[0] * positions->out_step;
        if (positions->list) positions->list += cut[0];
    }
    if (selected->points) {
        const int64_t *cut = take_digit(tiling, selected->rank, &number);
        out->points += cut[0];
        out->point_count = cut[1] - cut[0];
        out->owns_points = tiling->count == tiling->along[selected->rank].count;
    }
    bool within = true;
    for (int axis = 0; axis < selected->rank; axis++) {
        const slab_axis_selection *positions = &out->axes[axis];
        int64_t position = positions->coords && out->points
                               ? slab_axis_selection_point(positions, out->points->out)
                               : slab_axis_selection_at(positions, 0);
        out->box[axis] = span_at(&tiling->grid, axis, position);
        within &= out->box[axis].index != SLAB_TILING_BEYOND;
    }
    return within;
}

void slab_tiling_release(slab_tiling *tiling)
{
    slab_free(tiling->cuts);
    slab_free(tiling->points);
}
