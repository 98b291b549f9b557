#include "rechunk/target/touched.h"

#include "base/checked.h"
#include "base/mem.h"
#include "manifest/part_grid.h"

#include <stdlib.h>

static int by_value(const void *a, const void *b)
{
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

slab_status slab_touched_selection_of(const slab_var *var, const slab_index *index,
                                      slab_arena *arena, slab_touched_selection *out,
                                      slab_error *err)
{
    out->var = var;
    for (int axis = 0; axis < var->rank; axis++) {
        slab_index *sorted = &out->axes[axis];
        *sorted = index[axis];
        if (sorted->list && sorted->count) {
            int64_t *list =
                slab_arena_dup(arena, sorted->list, (size_t)sorted->count * sizeof *list);
            if (!list) return slab_fail_memory(err);
            qsort(list, (size_t)sorted->count, sizeof *list, by_value);
            sorted->list = list;
        } else if (sorted->step < 0 && sorted->count > 1) {
            sorted->start += (sorted->count - 1) * sorted->step;
            sorted->step = -sorted->step;
        }
    }
    return SLAB_OK;
}

static int64_t position_at(const slab_index *index, int64_t i)
{
    return index->list ? index->list[i] : index->start + i * index->step;
}

/* The first selected position that is not before `from`; INT64_MAX if there is none. */
static int64_t next_selected(const slab_index *index, int64_t from)
{
    int64_t low = 0, high = index->count;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (position_at(index, middle) < from)
            low = middle + 1;
        else
            high = middle;
    }
    return low < index->count ? position_at(index, low) : INT64_MAX;
}

bool slab_touched_part(const slab_touched_selection *selection, const slab_part *part)
{
    for (int axis = 0; axis < selection->var->rank; axis++) {
        if (next_selected(&selection->axes[axis], part->start[axis]) >=
            part->start[axis] + part->size[axis])
            return false;
    }
    return true;
}

/* Appends, in any order and perhaps more than once, the positions in the grid along a stored axis.
 */
static void list_along(const slab_touched_selection *selection, const slab_part *part, int stored,
                       slab_buf *out)
{
    slab_part_axis shown = slab_part_axis_of(selection->var, part, stored);
    bool fixed = shown.shown_as < 0;
    const slab_index *index = fixed ? &(slab_index){.count = 1} : &selection->axes[shown.shown_as];
    int64_t start = fixed ? 0 : part->start[shown.shown_as],
            stop = start + (fixed ? 1 : part->size[shown.shown_as]);
    for (int64_t at = next_selected(index, start), skip = 1; at < stop;
         at = next_selected(index, at + skip)) {
        int64_t position = fixed ? shown.origin : slab_part_position(&shown, at - start);
        skip = 1;
        if (position < 0 || position >= part->extent[stored]) continue;
        slab_span chunk = slab_layout_cell_at(part->layout, stored, position);
        slab_buf_add(out, &chunk.index, sizeof chunk.index);
        if (fixed || shown.list) continue;
        skip = shown.step > 0 ? slab_ceil_div(chunk.start + chunk.length - position, shown.step)
                              : (position - chunk.start) / -shown.step + 1;
    }
}

slab_status slab_touched_chunks(const slab_touched_selection *selection, const slab_part *part,
                                slab_arena *arena, slab_touched *out, slab_error *err)
{
    int rank = part->layout->rank;
    struct slab_touched_axis *axes = slab_arena_alloc(arena, (size_t)rank, sizeof *axes);
    if (!axes) return slab_fail_memory(err);
    *out = (slab_touched){rank, axes, 1};
    for (int axis = 0; axis < rank; axis++) {
        slab_buf found = {0};
        list_along(selection, part, axis, &found);
        size_t listed = found.size / sizeof(int64_t), count = 0;
        int64_t *positions =
            found.failed ? NULL : slab_arena_dup(arena, listed ? found.data : "", found.size);
        slab_buf_release(&found);
        if (!positions) return slab_fail_memory(err);
        qsort(positions, listed, sizeof *positions, by_value);
        for (size_t i = 0; i < listed; i++) {
            if (!count || positions[i] != positions[count - 1]) positions[count++] = positions[i];
        }
        axes[axis] = (struct slab_touched_axis){positions, count};
        out->count *= count;
    }
    return SLAB_OK;
}

void slab_touched_at(const slab_touched *touched, uint64_t number, int64_t *position)
{
    for (int axis = touched->rank; axis-- > 0; number /= touched->axes[axis].count)
        position[axis] = touched->axes[axis].positions[number % touched->axes[axis].count];
}

bool slab_touched_has(const slab_touched *touched, const slab_part *part, uint64_t chunk)
{
    for (int axis = touched->count ? touched->rank : 0; axis-- > 0;) {
        uint64_t length = (uint64_t)slab_layout_cells(part->layout, axis, part->extent[axis]);
        int64_t position = (int64_t)(chunk % length);
        const struct slab_touched_axis *along = &touched->axes[axis];
        if (!bsearch(&position, along->positions, along->count, sizeof position, by_value))
            return false;
        chunk /= length;
    }
    return touched->count > 0;
}
