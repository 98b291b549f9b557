#include "read/loop_nest.h"

#include "base/checked.h"

/* Adds a loop inside the others. Loops of one term, and loops that continue the one around them,
 * are folded away, so that rows are as long as they can be. */
static void add_loop(slab_loop_nest *nest, slab_loop loop)
{
    slab_loop *outer = nest->depth ? &nest->loops[nest->depth - 1] : NULL;
    if (loop.count == 1) {
        nest->out += slab_loop_out(&loop, 0);
    } else if (outer && !outer->list && !loop.list && outer->step == loop.step * loop.count &&
               outer->out_step == loop.out_step * loop.count) {
        loop.count *= outer->count;
        *outer = loop;
    } else {
        nest->loops[nest->depth++] = loop;
    }
}

static void nest_axis(slab_loop_nest *nest, const slab_box_selection *selected, int axis,
                      int64_t stride)
{
    const slab_axis_selection *positions = &selected->axes[axis];
    nest->at += (slab_axis_selection_at(positions, 0) - selected->box[axis].start) * stride;
    nest->out += positions->out;
    int64_t step = positions->list || positions->count == 1 ? stride : positions->step * stride;
    add_loop(nest, (slab_loop){positions->count, step, positions->out_step, positions->list, 0});
}

static void nest_points(slab_loop_nest *nest, const slab_box_selection *selected,
                        const int64_t *strides)
{
    slab_index_pair *list = (slab_index_pair *)(nest->loops + selected->rank + 1);
    for (int64_t i = 0; i < selected->point_count; i++) {
        int64_t number = selected->points[i].out;
        list[i] = (slab_index_pair){0, number * selected->point_stride};
        for (int axis = 0; axis < selected->rank; axis++) {
            const slab_axis_selection *positions = &selected->axes[axis];
            if (!positions->coords) continue;
            list[i].at +=
                (slab_axis_selection_point(positions, number) - selected->box[axis].start) *
                strides[axis];
        }
    }
    slab_index_pairs_sort(list, selected->point_count);
    nest->at += list[0].at;
    add_loop(nest, (slab_loop){selected->point_count, 1, 0, list, 0});
}

size_t slab_loop_nest_size(const slab_box_selection *selected)
{
    return (size_t)(selected->rank + 1) * sizeof(slab_loop) +
           (size_t)selected->point_count * sizeof(slab_index_pair);
}

void slab_loop_nest_init(slab_loop_nest *nest, void *memory, const slab_box_selection *selected,
                         const uint8_t *order)
{
    int64_t strides[SLAB_MAX_RANK], stride = order ? 1 : 0;
    for (int i = selected->rank - 1; i >= 0; i--) {
        int axis = order ? order[i] : i;
        strides[axis] = stride;
        stride *= selected->box[axis].length;
    }
    slab_loop *loops = memory;
    *nest = (slab_loop_nest){.loops = loops};
    bool points_left = selected->points != NULL;
    for (int i = 0; i < selected->rank; i++) {
        int axis = order ? order[i] : i;
        if (!selected->axes[axis].coords) {
            nest_axis(nest, selected, axis, strides[axis]);
        } else if (points_left) {
            nest_points(nest, selected, strides);
            points_left = false;
        }
    }
    if (nest->depth == 0) loops[nest->depth++] = (slab_loop){.count = 1, .step = 1};
    int64_t reach = 0;
    for (int d = nest->depth - 1; d >= 0; d--)
        loops[d].reach = reach += slab_loop_at(&loops[d], loops[d].count - 1);
}

/* The first term that adds `amount` or more; the count if none does. */
static int64_t term_from(const slab_loop *loop, int64_t amount)
{
    if (amount <= 0) return 0;
    if (amount > slab_loop_at(loop, loop->count - 1)) return loop->count;
    if (!loop->list) return loop->step == 1 ? amount : slab_ceil_div(amount, loop->step);
    int64_t low = 0;
    for (int64_t high = loop->count; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (slab_loop_at(loop, middle) < amount)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int64_t reach_inside(const slab_loop_nest *nest, int d)
{
    return d + 1 < nest->depth ? nest->loops[d + 1].reach : 0;
}

/* The terms of a loop need not keep clear of each other (points on axes that are not neighbours
 * interleave with the axes between), so both searches try every term that could do better. */

static int64_t least_from(const slab_loop_nest *nest, int d, int64_t base, int64_t from,
                          int64_t best)
{
    if (base >= from) return SLAB_MIN(base, best);
    const slab_loop *loop = &nest->loops[d];
    for (int64_t i = term_from(loop, from - base - reach_inside(nest, d)); i < loop->count; i++) {
        int64_t at = base + slab_loop_at(loop, i);
        if (at >= best) break;
        best = least_from(nest, d + 1, at, from, best);
    }
    return best;
}

/* Also gives the last position of the row that the answer is in. */
static int64_t most_before(const slab_loop_nest *nest, int d, int64_t base, int64_t to,
                           int64_t best, int64_t *row_last)
{
    const slab_loop *loop = &nest->loops[d];
    for (int64_t i = term_from(loop, to - base) - 1; i >= 0; i--) {
        int64_t at = base + slab_loop_at(loop, i);
        if (at + reach_inside(nest, d) <= best) break;
        if (d + 1 == nest->depth) {
            *row_last = base + loop->reach;
            return at;
        }
        best = most_before(nest, d + 1, at, to, best, row_last);
    }
    return best;
}

int64_t slab_loop_nest_next(const slab_loop_nest *nest, int64_t from)
{
    int64_t next = least_from(nest, 0, nest->at, from, INT64_MAX);
    return next == INT64_MAX ? -1 : next;
}

slab_interval slab_loop_nest_touched(const slab_loop_nest *nest, slab_interval bounds)
{
    int64_t first = slab_loop_nest_next(nest, bounds.from), row_last;
    if (first < 0 || first >= bounds.to) return (slab_interval){bounds.from, bounds.from};
    return (slab_interval){first, most_before(nest, 0, nest->at, bounds.to, first, &row_last) + 1};
}

slab_interval slab_loop_nest_interval(const slab_loop_nest *nest, int64_t from, int64_t gap,
                                      int64_t longest)
{
    const slab_loop *inner = &nest->loops[nest->depth - 1];
    bool dense_rows = !inner->list && inner->step <= gap + 1;
    int64_t last = from, limit = from + longest;
    for (;;) {
        int64_t row_last = last;
        int64_t further =
            most_before(nest, 0, nest->at, SLAB_MIN(last + gap + 2, limit), last, &row_last);
        if (further == last) return (slab_interval){from, last + 1};
        last = further;
        if (dense_rows) last += (SLAB_MIN(row_last, limit - 1) - last) / inner->step * inner->step;
    }
}

typedef struct visitor {
    const slab_loop_nest *nest;
    slab_interval bounds;
    bool (*visit)(void *, const slab_loop_row *);
    void *arg;
} visitor;

static bool descend(const visitor *with, int d, int64_t at, int64_t out)
{
    const slab_loop *loop = &with->nest->loops[d];
    int64_t first = term_from(loop, with->bounds.from - at - reach_inside(with->nest, d));
    int64_t end = term_from(loop, with->bounds.to - at);
    if (d + 1 == with->nest->depth)
        return first >= end ||
               with->visit(with->arg, &(slab_loop_row){loop, first, end - first, at, out, 0});
    /* The rows that lie wholly within the bounds go together. */
    int64_t whole = end, whole_end = end;
    if (d + 2 == with->nest->depth && !loop->list) {
        whole = term_from(loop, with->bounds.from - at);
        whole_end = term_from(loop, with->bounds.to - at - loop[1].reach);
    }
    for (int64_t i = first; i < end; i++) {
        if (i == whole && whole < whole_end) {
            slab_loop_row rows = {
                loop + 1,         0, loop[1].count, at + i * loop->step, out + i * loop->out_step,
                whole_end - i - 1};
            if (!with->visit(with->arg, &rows)) return false;
            i = whole_end - 1;
            continue;
        }
        if (!descend(with, d + 1, at + slab_loop_at(loop, i), out + slab_loop_out(loop, i)))
            return false;
    }
    return true;
}

bool slab_loop_nest_rows(const slab_loop_nest *nest, slab_interval bounds,
                         bool (*visit)(void *, const slab_loop_row *), void *arg)
{
    return descend(&(visitor){nest, bounds, visit, arg}, 0, nest->at, nest->out);
}
