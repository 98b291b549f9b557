#include "reduce/held.h"

#include "reduce/ranks.h"
#include "reduce/rows.h"

#include <math.h>
#include <stdlib.h>

/* A task takes this many cells, and enough groups to make about this many values. */
#define STRIP 128
#define TASK_VALUES ((int64_t)1 << 20)
/* Quantiles within this many values of either end are found by keeping the extremes in order, for
 * all cells of a strip at once. That takes a step for each, where selecting takes about twenty. */
#define MAX_DEPTH 48
/* Cells that are gathered together for selecting, which share lines of the CPU's cache. */
#define GATHERED 16

typedef struct selection {
    const slab_reduce_spec *spec;
    const slab_held_groups *groups;
    const slab_reduce_results *results;
    slab_budget *budget;
    uint64_t task_bytes;
    slab_box cells;
    int64_t cell_count;
    const uint8_t *values;
    int64_t strides[SLAB_MAX_RANK];
    int64_t cell_step; /* between cells, */
    int64_t step;      /* and between the values of one */
    int64_t rest;      /* the values of a cell at one label and one place in its window */
    int64_t task_groups;
} selection;

/* Some cells of one group. */
typedef struct strip {
    int32_t group;
    int64_t first;
    size_t count;
    int64_t out[STRIP]; /* their places in a layer of the results */
    double *found;      /* STRIP for each q */
    double *room;
    size_t room_size;
    int64_t *ranks;
} strip;

static int by_q(const void *a, const void *b, void *arg)
{
    double x = ((const double *)arg)[*(const size_t *)a],
           y = ((const double *)arg)[*(const size_t *)b];
    return (x > y) - (x < y);
}

slab_status slab_held_groups_init(slab_held_groups *groups, slab_reduce_spec *spec, slab_error *err)
{
    const slab_reduction *asked = &spec->asked;
    groups->places = slab_arena_alloc(&spec->arena, (size_t)spec->label_count, sizeof(int64_t));
    groups->rising = slab_arena_alloc(&spec->arena, asked->q_count, sizeof(size_t));
    int64_t *from = groups->from =
        slab_arena_alloc(&spec->arena, (size_t)asked->group_count + 2, sizeof *from);
    if (!groups->places || !groups->rising || !from) return slab_fail_memory(err);
    for (int64_t i = 0; i < spec->label_count; i++)
        if (asked->labels[i] >= 0) from[asked->labels[i] + 2]++;
    for (int64_t group = 1; group <= asked->group_count; group++) from[group + 1] += from[group];
    for (int64_t i = 0; i < spec->label_count; i++)
        if (asked->labels[i] >= 0) groups->places[from[asked->labels[i] + 1]++] = i;
    for (size_t i = 0; i < asked->q_count; i++) groups->rising[i] = i;
    qsort_r(groups->rising, asked->q_count, sizeof(size_t), by_q, (void *)asked->q);
    return SLAB_OK;
}

static bool cells_are_last(const slab_reduce_spec *spec)
{
    return spec->inner < 0 || !slab_reduce_is_reduced(spec, spec->inner);
}

void slab_held_axis_order(const slab_reduce_spec *spec, int *order)
{
    for (int rank = 0; rank < 5; rank++) {
        for (int axis = 0; axis < spec->rank; axis++) {
            int own = !slab_reduce_is_reduced(spec, axis) ? (cells_are_last(spec) ? 4 : 0)
                      : spec->label_strides[axis]         ? 1
                      : axis == spec->asked.window_axis   ? 2
                                                          : 3;
            if (own == rank) *order++ = axis;
        }
    }
}

void slab_held_strides(const slab_reduce_spec *spec, const slab_box *column, int64_t *strides)
{
    int order[SLAB_MAX_RANK];
    slab_held_axis_order(spec, order);
    int64_t stride = 1;
    for (int i = spec->rank; i-- > 0; stride *= column->size[order[i]]) strides[order[i]] = stride;
}

uint64_t slab_held_task_bytes(const slab_reduce_spec *spec, int64_t members)
{
    uint64_t gathered = SLAB_MIN((uint64_t)members, SLAB_MIB / 8 / GATHERED / 4) * GATHERED;
    uint64_t room = SLAB_MAX(SLAB_MAX((uint64_t)SLAB_MIN(members, INT64_MAX / 16), gathered),
                             (MAX_DEPTH + 1) * STRIP);
    return (room + spec->asked.q_count * (STRIP + 2)) * 8;
}

/* Calls `visit` with the offset of each run of `rest` values that a group has in the first cell. */
static inline void each_run(const selection *s, int32_t group, void (*visit)(void *, int64_t),
                            void *arg)
{
    const slab_reduce_spec *spec = s->spec;
    int axis = spec->asked.window_axis;
    bool labelled = axis >= 0 && spec->label_strides[axis];
    int64_t length = axis < 0 ? 1 : spec->shape[axis], stride = axis < 0 ? 0 : s->strides[axis];
    int64_t label_step = s->step * s->rest * (labelled ? 1 : length), window = spec->asked.window;
    for (int64_t i = s->groups->from[group]; i < s->groups->from[group + 1]; i++) {
        int64_t label = s->groups->places[i];
        int64_t own = labelled ? label / spec->label_strides[axis] % length : 0;
        for (int64_t centre = own; centre < (labelled ? own + 1 : length); centre++) {
            int64_t first = centre - window / 2;
            for (int64_t at = SLAB_MAX(first, 0); at < SLAB_MIN(first + window, length); at++)
                visit(arg, label * label_step + (at - own) * stride);
        }
    }
}

static bool is_void(const selection *s, const strip *t, int64_t count)
{
    return !count || (s->spec->asked.keep_nan && count < s->spec->members[t->group]);
}

typedef struct extremes {
    const selection *selection;
    const strip *strip;
    const slab_reduce_kernels *kernels;
    double sign;
    size_t depth;
} extremes;

static void insert_run(void *arg, int64_t offset)
{
    const extremes *e = arg;
    const selection *s = e->selection;
    size_t item = s->spec->loaded.size;
    slab_reduce_run run = {.single = item == 4, .count = e->strip->count};
    for (int64_t i = 0; i < s->rest; i++) {
        run.values = s->values + (size_t)(offset + i * s->step + e->strip->first) * item;
        e->kernels->insert(&run, e->sign, e->strip->room + STRIP, e->depth, STRIP, e->strip->room);
    }
}

/* How many of the highest or lowest values hold the quantiles on that side, however many are NaN.
 */
static int64_t depth_of(const slab_reduce_spec *spec, int64_t members, bool high)
{
    int64_t depth = 0;
    for (size_t i = 0; i < spec->asked.q_count; i++) {
        if ((spec->asked.q[i] > 0.5) != high) continue;
        slab_ranks ranks = slab_ranks_of(spec->method, spec->asked.q[i], members);
        depth = SLAB_MAX(depth, (high ? members - ranks.low : ranks.high + 1) + 1);
    }
    return depth;
}

static void find_by_extremes(const selection *s, const strip *t, bool high, size_t depth)
{
    const slab_reduction *asked = &s->spec->asked;
    extremes e = {s, t, slab_reduce_kernels_best(), high ? 1 : -1, depth};
    double *counts = t->room, *top = t->room + STRIP;
    for (size_t i = 0; i < (depth + 1) * STRIP; i++) t->room[i] = i < STRIP ? 0 : -INFINITY;
    each_run(s, t->group, insert_run, &e);
    for (size_t k = 0; k < asked->q_count; k++) {
        slab_ranks ranks = {0};
        for (int64_t i = 0, last = -1; (asked->q[k] > 0.5) == high && i < (int64_t)t->count; i++) {
            int64_t count = (int64_t)counts[i];
            t->found[k * STRIP + (size_t)i] = NAN;
            if (is_void(s, t, count)) continue;
            if (count != last) ranks = slab_ranks_of(s->spec->method, asked->q[k], last = count);
            double low = e.sign * top[(high ? count - 1 - ranks.low : ranks.low) * STRIP + i];
            double above = e.sign * top[(high ? count - 1 - ranks.high : ranks.high) * STRIP + i];
            t->found[k * STRIP + (size_t)i] = slab_ranks_between(low, above, ranks.share);
        }
    }
}

typedef struct gathering {
    const selection *selection;
    int64_t first;
    size_t cells;
    double *ends[GATHERED];
} gathering;

static void gather_run(void *arg, int64_t offset)
{
    gathering *g = arg;
    const selection *s = g->selection;
    bool single = s->spec->loaded.size == 4;
    for (int64_t i = 0; i < s->rest; i++) {
        int64_t at = offset + i * s->step + g->first * s->cell_step;
        for (size_t c = 0; c < g->cells; c++, at += s->cell_step) {
            double value =
                single ? ((const float *)s->values)[at] : ((const double *)s->values)[at];
            *g->ends[c] = value;
            g->ends[c] += !isnan(value);
        }
    }
}

static void select_cell(const selection *s, const strip *t, size_t cell, double *values,
                        int64_t count)
{
    const slab_reduction *asked = &s->spec->asked;
    for (size_t k = 0; k < asked->q_count; k++) t->found[k * STRIP + cell] = NAN;
    if (is_void(s, t, count)) return;
    size_t wanted = 0;
    for (size_t k = 0; k < asked->q_count; k++) {
        slab_ranks ranks = slab_ranks_of(s->spec->method, asked->q[s->groups->rising[k]], count);
        if (!wanted || ranks.low > t->ranks[wanted - 1]) t->ranks[wanted++] = ranks.low;
        if (ranks.high > t->ranks[wanted - 1]) t->ranks[wanted++] = ranks.high;
    }
    slab_ranks_select(values, count, t->ranks, wanted);
    for (size_t k = 0; k < asked->q_count; k++) {
        slab_ranks ranks = slab_ranks_of(s->spec->method, asked->q[k], count);
        t->found[k * STRIP + cell] =
            slab_ranks_between(values[ranks.low], values[ranks.high], ranks.share);
    }
}

static slab_status find_by_selecting(const selection *s, const strip *t, slab_error *err)
{
    size_t members = (size_t)s->spec->members[t->group];
    size_t together = s->cell_step == 1 ? SLAB_MIN(t->room_size / members, GATHERED) : 1;
    for (size_t done = 0; done < t->count; done += together) {
        gathering g = {s, t->first + (int64_t)done, SLAB_MIN(together, t->count - done), {0}};
        for (size_t c = 0; c < g.cells; c++) g.ends[c] = t->room + c * members;
        each_run(s, t->group, gather_run, &g);
        for (size_t c = 0; c < g.cells; c++)
            select_cell(s, t, done + c, t->room + c * members, g.ends[c] - (t->room + c * members));
        if (members > TASK_VALUES / STRIP) SLAB_TRY(slab_check_cancel(err));
    }
    return SLAB_OK;
}

static slab_status find_group(const selection *s, const strip *t, slab_error *err)
{
    const slab_reduce_spec *spec = s->spec;
    int64_t members = spec->members[t->group];
    int64_t high = depth_of(spec, members, true), low = depth_of(spec, members, false);
    if (s->cell_step == 1 && t->count >= 8 && high + low <= MAX_DEPTH) {
        if (high) find_by_extremes(s, t, true, (size_t)high);
        if (low) find_by_extremes(s, t, false, (size_t)low);
    } else {
        SLAB_TRY(find_by_selecting(s, t, err));
    }
    for (size_t i = 0, end = 0; i < t->count; i = end) {
        while (++end < t->count && t->out[end] == t->out[end - 1] + 1) continue;
        for (size_t k = 0; k < spec->asked.q_count; k++)
            slab_reduce_results_store(s->results, spec, SLAB_STAT_QUANTILE,
                                      (int64_t)k * spec->asked.group_count + t->group, t->out[i],
                                      t->found + k * STRIP + i, SLAB_DTYPE(FLOAT, 8), end - i);
    }
    return SLAB_OK;
}

/* Cells of many values are a task each. */
static int64_t strip_length(const selection *s)
{
    return s->task_bytes > SLAB_MIB ? 1 : STRIP;
}

static slab_status select_strip(void *arg, size_t number, slab_error *err)
{
    const selection *s = arg;
    const slab_reduction *asked = &s->spec->asked;
    int64_t turns = slab_ceil_div(asked->group_count, s->task_groups);
    int64_t group = (int64_t)number % turns * s->task_groups;
    strip t = {.first = (int64_t)number / turns * strip_length(s)};
    t.count = (size_t)SLAB_MIN(strip_length(s), s->cell_count - t.first);
    for (size_t i = 0; i < t.count; i++) {
        slab_box cell;
        slab_box_run(&s->cells, t.first + (int64_t)i, 1, &cell);
        t.out[i] = slab_rows_offset(&cell, s->results->region.start, s->results->strides);
    }
    slab_workbuf *space;
    SLAB_TRY(slab_workbuf_acquire(s->budget, s->task_bytes, 0, &space, err));
    t.room = (double *)space->data;
    t.room_size = s->task_bytes / 8 - asked->q_count * (STRIP + 2);
    t.found = t.room + t.room_size;
    t.ranks = (int64_t *)(t.found + asked->q_count * STRIP);
    slab_status rc = SLAB_OK;
    for (int64_t stop = SLAB_MIN(group + s->task_groups, asked->group_count);
         rc == SLAB_OK && group < stop; group++) {
        t.group = (int32_t)group;
        if (s->spec->members[group]) rc = find_group(s, &t, err);
    }
    slab_workbuf_release(space);
    return rc;
}

slab_status slab_held_quantiles(const slab_engine *engine, const slab_reduce_spec *spec,
                                const slab_held_groups *groups, const slab_box *column,
                                const void *values, uint64_t task_bytes,
                                const slab_reduce_results *results, slab_error *err)
{
    selection s = {spec,
                   groups,
                   results,
                   engine->budget,
                   task_bytes,
                   slab_reduce_cells_of(spec, column),
                   .values = values};
    slab_held_strides(spec, column, s.strides);
    s.cell_count = slab_volume(s.cells.size, spec->rank);
    int64_t each = slab_volume(column->size, spec->rank) / s.cell_count;
    int axis = spec->asked.window_axis;
    s.cell_step = cells_are_last(spec) ? 1 : each;
    s.step = cells_are_last(spec) ? s.cell_count : 1;
    s.rest =
        each / spec->label_count / (axis < 0 || spec->label_strides[axis] ? 1 : spec->shape[axis]);
    int64_t members = slab_ceil_div(each, spec->asked.group_count) * spec->asked.window;
    s.task_groups = SLAB_MAX(TASK_VALUES / SLAB_MIN(strip_length(&s), s.cell_count) / members, 1);
    int64_t tasks = slab_ceil_div(s.cell_count, strip_length(&s)) *
                    slab_ceil_div(spec->asked.group_count, s.task_groups);
    return slab_parallel(engine->pool, (size_t)tasks, select_strip, &s, err);
}
