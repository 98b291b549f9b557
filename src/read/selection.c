#include "read/selection.h"

#include "base/checked.h"

#include <inttypes.h>
#include <stdlib.h>

#define DIGITS 256
#define SHORT_SORT 32

static void insertion_sort(slab_index_pair *pairs, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        slab_index_pair pair = pairs[i];
        int64_t to = i;
        for (; to > 0 && pairs[to - 1].at > pair.at; to--) pairs[to] = pairs[to - 1];
        pairs[to] = pair;
    }
}

/* A radix sort in place, from the highest byte that differs. qsort would copy the list. */
void slab_index_pairs_sort(slab_index_pair *pairs, int64_t count)
{
    if (count <= SHORT_SORT) {
        insertion_sort(pairs, count);
        return;
    }
    int64_t least = pairs[0].at, most = least;
    bool sorted = true;
    for (int64_t i = 1; i < count; i++) {
        sorted &= pairs[i].at >= most;
        least = SLAB_MIN(least, pairs[i].at);
        most = SLAB_MAX(most, pairs[i].at);
    }
    if (sorted) return;
    int shift = SLAB_MAX(56 - __builtin_clzll((uint64_t)(most - least)), 0);
    int64_t next[DIGITS + 1] = {0}, ends[DIGITS];
    for (int64_t i = 0; i < count; i++) next[((pairs[i].at - least) >> shift) + 1]++;
    for (int digit = 0; digit < DIGITS; digit++) ends[digit] = next[digit + 1] += next[digit];
    for (int digit = 0; digit < DIGITS; digit++) {
        while (next[digit] < ends[digit]) {
            int64_t from = next[digit];
            slab_index_pair pair = pairs[from];
            int64_t to = next[(pair.at - least) >> shift]++;
            pairs[from] = pairs[to];
            pairs[to] = pair;
        }
    }
    for (int64_t digit = 0, from = 0; shift && digit < DIGITS; from = ends[digit++])
        slab_index_pairs_sort(pairs + from, ends[digit] - from);
}

int64_t slab_axis_selection_find(const slab_axis_selection *positions, int64_t low,
                                 int64_t position)
{
    if (!positions->list)
        return SLAB_MIN(slab_ceil_div(SLAB_MAX(position - positions->at, 0), positions->step),
                        positions->count);
    for (int64_t high = positions->count; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (slab_axis_selection_at(positions, middle) < position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void slab_box_selection_copy(slab_box_selection *to, const slab_box_selection *from)
{
    memcpy(to, from, offsetof(slab_box_selection, box) + (size_t)from->rank * sizeof *from->box);
    memcpy(to->axes, from->axes, (size_t)from->rank * sizeof *from->axes);
}

/* Counts a negative position from the end, and checks it. */
static slab_status resolve_position(const slab_var *var, int axis, int64_t *position,
                                    slab_error *err)
{
    int64_t length = var->shape[axis], given = *position;
    if (given < 0) *position += length;
    if (*position < 0 || *position >= length)
        return slab_fail(err, SLAB_ERR_INDEX,
                         "index %" PRId64 " is out of bounds for axis %d with size %" PRId64, given,
                         axis, length);
    if (var->window &&
        (*position < var->window[axis] || *position >= var->window[var->rank + axis]))
        return slab_fail(err, SLAB_ERR_INDEX,
                         "index %" PRId64 " of axis %d is outside this excerpt", given, axis);
    return SLAB_OK;
}

static slab_status from_slice(const slab_var *var, int axis, const slab_index *index,
                              int64_t stride, slab_axis_selection *positions, slab_error *err)
{
    int64_t first = index->start, step = index->count > 1 ? index->step : 1, last;
    if (step == 0) return slab_fail(err, SLAB_ERR_ARGUMENT, "the step of axis %d is zero", axis);
    SLAB_TRY(resolve_position(var, axis, &first, err));
    if (!slab_mul(index->count - 1, step, &last) || !slab_add(last, first, &last) || last < 0)
        return slab_fail(err, SLAB_ERR_INDEX, "the slice of axis %d runs out of bounds", axis);
    SLAB_TRY(resolve_position(var, axis, &last, err));
    if (step > 0)
        *positions = (slab_axis_selection){
            .count = index->count, .at = first, .step = step, .out_step = stride};
    else
        *positions = (slab_axis_selection){.count = index->count,
                                           .at = last,
                                           .step = -step,
                                           .out = (index->count - 1) * stride,
                                           .out_step = -stride};
    return SLAB_OK;
}

static slab_status from_list(const slab_var *var, int axis, const slab_index *index, int64_t stride,
                             slab_arena *arena, slab_axis_selection *positions, slab_error *err)
{
    int64_t count = index->count;
    slab_index_pair *list = slab_arena_alloc(arena, (size_t)count, sizeof *list);
    if (!list) return slab_fail_memory(err);
    for (int64_t i = 0; i < count; i++) {
        list[i] = (slab_index_pair){index->list[i], i * stride};
        SLAB_TRY(resolve_position(var, axis, &list[i].at, err));
    }
    slab_index_pairs_sort(list, count);
    /* Evenly spaced lists take the faster path of slices. */
    int64_t step = count > 1 ? list[1].at - list[0].at : 1, even = 1;
    int64_t out_step = count > 1 ? list[1].out - list[0].out : stride;
    while (even < count && list[even].at - list[even - 1].at == step &&
           list[even].out - list[even - 1].out == out_step)
        even++;
    if (even == count && step > 0)
        *positions = (slab_axis_selection){.count = count,
                                           .at = list[0].at,
                                           .step = step,
                                           .out = list[0].out,
                                           .out_step = out_step};
    else
        *positions = (slab_axis_selection){.count = count, .list = list};
    return SLAB_OK;
}

static slab_status from_points(const slab_var *var, int axis, const slab_index *index, bool borrow,
                               slab_arena *arena, slab_axis_selection *positions, slab_error *err)
{
    for (int64_t i = 0; borrow && i < index->count; i++) borrow = index->list[i] >= 0;
    int64_t *copy = borrow ? NULL : slab_arena_alloc(arena, (size_t)index->count, sizeof *copy);
    if (!borrow && !copy) return slab_fail_memory(err);
    for (int64_t i = 0; i < index->count; i++) {
        int64_t position = index->list[i];
        SLAB_TRY(resolve_position(var, axis, &position, err));
        if (copy) copy[i] = position;
    }
    *positions =
        (slab_axis_selection){.count = 1, .coords = copy ? copy : index->list, .coord_step = 1};
    return SLAB_OK;
}

/* Fills `counts` and `elements`, and finds the first pointwise axis if there are several. */
static slab_status measure(slab_selection *selection, const slab_var *var, const slab_index *index,
                           int *point_axis, slab_error *err)
{
    int first = -1;
    *point_axis = -1;
    for (int axis = 0; axis < var->rank; axis++) {
        int64_t count = selection->counts[axis] = index ? index[axis].count : var->shape[axis];
        if (count < 0)
            return slab_fail(err, SLAB_ERR_ARGUMENT, "the count of axis %d is negative", axis);
        if (!index || !index[axis].pointwise) continue;
        if ((count && !index[axis].list) || (first >= 0 && count != index[first].count))
            return slab_fail(err, SLAB_ERR_INDEX, "pointwise axes need lists of one length");
        if (first < 0) {
            first = axis;
        } else {
            *point_axis = first;
            selection->counts[axis] = 1;
        }
    }
    if (!slab_product(selection->counts, var->rank, 1, &selection->elements) ||
        selection->elements > SLAB_MAX_BYTES / (int64_t)sizeof(slab_index_pair))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "the selection is too large");
    return SLAB_OK;
}

static slab_status lay_out(slab_selection *selection, int rank, const int64_t *given,
                           int64_t item_size, int64_t *strides, slab_error *err)
{
    int64_t dense = item_size;
    selection->reach = selection->elements ? item_size : 0;
    for (int axis = rank - 1; axis >= 0; axis--) {
        int64_t count = selection->elements ? selection->counts[axis] : 1, span;
        strides[axis] = given && count > 1 ? given[axis] : dense;
        if (strides[axis] == INT64_MIN || !slab_mul(dense, count, &dense) ||
            !slab_mul(llabs(strides[axis]), count - 1, &span) ||
            !slab_add(selection->reach, span, &selection->reach))
            return slab_fail(err, SLAB_ERR_ARGUMENT, "the result is too large");
    }
    return SLAB_OK;
}

slab_status slab_selection_init(slab_selection *selection, const slab_var *var,
                                const slab_request *request, int64_t item_size, bool borrow,
                                slab_arena *arena, slab_error *err)
{
    int point_axis;
    int64_t strides[SLAB_MAX_RANK];
    SLAB_TRY(measure(selection, var, request->index, &point_axis, err));
    SLAB_TRY(lay_out(selection, var->rank, request->strides, item_size, strides, err));
    slab_box_selection *whole = &selection->whole;
    memset(whole, 0, offsetof(slab_box_selection, box));
    whole->rank = var->rank;
    selection->memory = 0;
    for (int axis = 0; axis < var->rank; axis++) {
        slab_index all = {.step = 1, .count = var->shape[axis]};
        const slab_index *index = request->index ? &request->index[axis] : &all;
        slab_axis_selection *positions = &whole->axes[axis];
        int64_t stride = selection->elements ? strides[axis] : 0;
        whole->box[axis] = (slab_span){0, 0, var->shape[axis]};
        if (index->count == 0)
            *positions = (slab_axis_selection){0};
        else if (point_axis >= 0 && index->pointwise)
            SLAB_TRY(from_points(var, axis, index, borrow, arena, positions, err));
        else if (index->list)
            SLAB_TRY(from_list(var, axis, index, stride, arena, positions, err));
        else
            SLAB_TRY(from_slice(var, axis, index, stride, positions, err));
        if (positions->list) selection->memory += (uint64_t)index->count * sizeof *positions->list;
        if (positions->coords && positions->coords != index->list)
            selection->memory += (uint64_t)index->count * sizeof *positions->coords;
    }
    if (point_axis < 0) return SLAB_OK;
    whole->point_count = selection->counts[point_axis];
    whole->point_stride = strides[point_axis];
    slab_index_pair *points = slab_arena_alloc(arena, (size_t)whole->point_count, sizeof *points);
    if (!points) return slab_fail_memory(err);
    for (int64_t i = 0; i < whole->point_count; i++) points[i].out = i;
    whole->points = points;
    whole->owns_points = true;
    selection->memory += 2 * (uint64_t)whole->point_count * sizeof *points;
    return SLAB_OK;
}
