#include "read/loop_nest.h"

#include "base/checked.h"

/* Adds a loop inside the others. Loops of one term, and loops that continue the one around them,
 * are folded away, so that rows are as long as they can be. */
static void nest(slab_loop_nest *walk, slab_loop loop)
{
    slab_loop *outer = walk->depth ? &walk->loops[walk->depth - 1] : NULL;
    if (loop.count == 1) {
        walk->out += slab_loop_out(&loop, 0);
    } else if (outer && !outer->list && !loop.list && outer->step == loop.step * loop.count &&
               outer->out_step == loop.out_step * loop.count) {
        loop.count *= outer->count;
        *outer = loop;
    } else {
        walk->loops[walk->depth++] = loop;
    }
}

static void nest_axis(slab_loop_nest *walk, const slab_box_selection *patch, int axis,
                      int64_t stride)
{
    const slab_axis_selection *picks = &patch->axes[axis];
    walk->at += (slab_axis_selection_at(picks, 0) - patch->box[axis].start) * stride;
    walk->out += picks->out;
    int64_t step = picks->list || picks->count == 1 ? stride : picks->step * stride;
    nest(walk, (slab_loop){picks->count, step, picks->out_step, picks->list, 0});
}

static void nest_points(slab_loop_nest *walk, const slab_box_selection *patch,
                        const int64_t *strides)
{
    slab_index_pair *list = (slab_index_pair *)(walk->loops + patch->rank + 1);
    for (int64_t i = 0; i < patch->point_count; i++) {
        int64_t number = patch->points[i].out;
        list[i] = (slab_index_pair){0, number * patch->point_stride};
        for (int axis = 0; axis < patch->rank; axis++) {
            const slab_axis_selection *picks = &patch->axes[axis];
            if (!picks->coords) continue;
            list[i].at +=
                (slab_axis_selection_point(picks, number) - patch->box[axis].start) * strides[axis];
        }
    }
    slab_index_pairs_sort(list, patch->point_count);
    walk->at += list[0].at;
    nest(walk, (slab_loop){patch->point_count, 1, 0, list, 0});
}

size_t slab_loop_nest_size(const slab_box_selection *patch)
{
    return (size_t)(patch->rank + 1) * sizeof(slab_loop) +
           (size_t)patch->point_count * sizeof(slab_index_pair);
}

void slab_loop_nest_init(slab_loop_nest *walk, void *memory, const slab_box_selection *patch,
                         const uint8_t *order)
{
    int64_t strides[SLAB_MAX_RANK], stride = order ? 1 : 0;
    for (int i = patch->rank - 1; i >= 0; i--) {
        int axis = order ? order[i] : i;
        strides[axis] = stride;
        stride *= patch->box[axis].length;
    }
    slab_loop *loops = memory;
    *walk = (slab_loop_nest){.loops = loops};
    bool points_left = patch->points != NULL;
    for (int i = 0; i < patch->rank; i++) {
        int axis = order ? order[i] : i;
        if (!patch->axes[axis].coords) {
            nest_axis(walk, patch, axis, strides[axis]);
        } else if (points_left) {
            nest_points(walk, patch, strides);
            points_left = false;
        }
    }
    if (walk->depth == 0) loops[walk->depth++] = (slab_loop){.count = 1, .step = 1};
    int64_t reach = 0;
    for (int d = walk->depth - 1; d >= 0; d--)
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

static int64_t reach_inside(const slab_loop_nest *walk, int d)
{
    return d + 1 < walk->depth ? walk->loops[d + 1].reach : 0;
}

/* The terms of a loop need not keep clear of each other (points on axes that are not neighbours
 * interleave with the axes between), so both searches try every term that could do better. */

static int64_t least_from(const slab_loop_nest *walk, int d, int64_t base, int64_t from,
                          int64_t best)
{
    if (base >= from) return SLAB_MIN(base, best);
    const slab_loop *loop = &walk->loops[d];
    for (int64_t i = term_from(loop, from - base - reach_inside(walk, d)); i < loop->count; i++) {
        int64_t at = base + slab_loop_at(loop, i);
        if (at >= best) break;
        best = least_from(walk, d + 1, at, from, best);
    }
    return best;
}

/* Also gives the last position of the row that the answer is in. */
static int64_t most_before(const slab_loop_nest *walk, int d, int64_t base, int64_t to,
                           int64_t best, int64_t *row_last)
{
    const slab_loop *loop = &walk->loops[d];
    for (int64_t i = term_from(loop, to - base) - 1; i >= 0; i--) {
        int64_t at = base + slab_loop_at(loop, i);
        if (at + reach_inside(walk, d) <= best) break;
        if (d + 1 == walk->depth) {
            *row_last = base + loop->reach;
            return at;
        }
        best = most_before(walk, d + 1, at, to, best, row_last);
    }
    return best;
}

int64_t slab_loop_nest_next(const slab_loop_nest *walk, int64_t from)
{
    int64_t next = least_from(walk, 0, walk->at, from, INT64_MAX);
    return next == INT64_MAX ? -1 : next;
}

slab_interval slab_loop_nest_touched(const slab_loop_nest *walk, slab_interval bounds)
{
    int64_t first = slab_loop_nest_next(walk, bounds.from), row_last;
    if (first < 0 || first >= bounds.to) return (slab_interval){bounds.from, bounds.from};
    return (slab_interval){first, most_before(walk, 0, walk->at, bounds.to, first, &row_last) + 1};
}

slab_interval slab_loop_nest_interval(const slab_loop_nest *walk, int64_t from, int64_t gap,
                                      int64_t longest)
{
    const slab_loop *inner = &walk->loops[walk->depth - 1];
    bool dense_rows = !inner->list && inner->step <= gap + 1;
    int64_t last = from, limit = from + longest;
    for (;;) {
        int64_t row_last = last;
        int64_t further =
            most_before(walk, 0, walk->at, SLAB_MIN(last + gap + 2, limit), last, &row_last);
        if (further == last) return (slab_interval){from, last + 1};
        last = further;
        if (dense_rows) last += (SLAB_MIN(row_last, limit - 1) - last) / inner->step * inner->step;
    }
}

typedef struct visitor {
    const slab_loop_nest *walk;
    slab_interval bounds;
    bool (*visit)(void *, const slab_row *);
    void *arg;
} visitor;

static bool descend(const visitor *with, int d, int64_t at, int64_t out)
{
    const slab_loop *loop = &with->walk->loops[d];
    int64_t first = term_from(loop, with->bounds.from - at - reach_inside(with->walk, d));
    int64_t end = term_from(loop, with->bounds.to - at);
    if (d + 1 == with->walk->depth)
        return first >= end ||
               with->visit(with->arg, &(slab_row){loop, first, end - first, at, out, 0});
    /* The rows that lie wholly within the bounds go together. */
    int64_t whole = end, whole_end = end;
    if (d + 2 == with->walk->depth && !loop->list) {
        whole = term_from(loop, with->bounds.from - at);
        whole_end = term_from(loop, with->bounds.to - at - loop[1].reach);
    }
    for (int64_t i = first; i < end; i++) {
        if (i == whole && whole < whole_end) {
            slab_row rows = {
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

bool slab_loop_nest_rows(const slab_loop_nest *walk, slab_interval bounds,
                         bool (*visit)(void *, const slab_row *), void *arg)
{
    return descend(&(visitor){walk, bounds, visit, arg}, 0, walk->at, walk->out);
}
