#include "manifest/part_list.h"

#include "base/checked.h"
#include "base/mem.h"
#include "manifest/part_grid.h"

#include <stdlib.h>

/* Offsets into a placement's box along one axis, whose positions are in one slot of the old grid or
 * are none. */
typedef struct run {
    int64_t first_position; /* of the slot, by which runs are sorted */
    int64_t offset;
    int64_t count;
} run;

typedef struct placer {
    slab_part_list *list;
    const slab_var *var;
    const slab_placement *where;
    const slab_part *part;
    /* For each axis of the old variable: the runs of its list, and the run in hand. */
    run *runs[SLAB_MAX_RANK];
    size_t run_counts[SLAB_MAX_RANK];
    run chosen[SLAB_MAX_RANK];
} placer;

void slab_placement_whole(const slab_var *var, slab_placement *out)
{
    out->rank = var->rank;
    for (int axis = 0; axis < var->rank; axis++) {
        out->start[axis] = 0;
        out->size[axis] = var->shape[axis];
        out->axes[axis] = (slab_part_axis){.shown_as = axis, .step = 1};
    }
}

static int compare_runs(const void *left, const void *right)
{
    const run *a = left, *b = right;
    if (a->first_position != b->first_position)
        return a->first_position < b->first_position ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static slab_status find_runs(placer *self, int axis, slab_error *err)
{
    const slab_part_axis *taken = &self->where->axes[axis];
    size_t capacity = 0, *count = &self->run_counts[axis];
    slab_span slot = {0};
    for (int64_t i = 0; i < self->where->size[taken->shown_as]; i++) {
        int64_t at = taken->list[i];
        if (at == SLAB_NO_POSITION) continue;
        if (at < slot.start || at >= slot.start + slot.length) {
            slot = slab_var_span_at(self->var, axis, at);
            SLAB_TRY(slab_grow((void *)&self->runs[axis], &capacity, *count + 1, sizeof(run), err));
            self->runs[axis][(*count)++] = (run){slot.start, i, 0};
        }
        run *last = &self->runs[axis][*count - 1];
        last->count = i + 1 - last->offset;
    }
    if (*count > 1) qsort(self->runs[axis], *count, sizeof(run), compare_runs);
    return SLAB_OK;
}

/* The offsets of an evenly spaced selection of `count` that fall within `size` from `start`. */
static run clip(const slab_part_axis *taken, int64_t count, int64_t start, int64_t size)
{
    int64_t step = count > 1 ? taken->step : 1;
    int64_t near = step > 0 ? start - taken->origin : taken->origin - (start + size - 1);
    int64_t first = slab_ceil_div(SLAB_MAX(near, 0), llabs(step));
    int64_t stop = SLAB_MIN(slab_ceil_div(SLAB_MAX(near + size, 0), llabs(step)), count);
    return (run){0, first, stop - first};
}

/* The stored position at `offset` of the placement, along an axis that the part shows as `old`. */
static int64_t stored_at(const placer *self, const slab_part_axis *old, int64_t offset)
{
    int64_t at = slab_part_position(&self->where->axes[old->shown_as], offset);
    if (at == SLAB_NO_POSITION) return at;
    return slab_part_position(old, at - self->part->start[old->shown_as]);
}

/* Turns how the old part shows a stored axis into how the new one does. */
static slab_status compose(const placer *self, slab_part_axis *axis, slab_error *err)
{
    const slab_part_axis old = *axis;
    if (old.shown_as < 0) return SLAB_OK;
    const slab_part_axis *taken = &self->where->axes[old.shown_as];
    run chosen = self->chosen[old.shown_as];
    int64_t first = stored_at(self, &old, chosen.offset);
    int64_t step = chosen.count > 1 ? stored_at(self, &old, chosen.offset + 1) - first : 1;
    bool even = step != 0 && first >= 0;
    for (int64_t i = 1; even && (old.list || taken->list) && i < chosen.count; i++) {
        int64_t at = stored_at(self, &old, chosen.offset + i);
        even = at >= 0 && at - stored_at(self, &old, chosen.offset + i - 1) == step;
    }
    *axis = (slab_part_axis){.shown_as = taken->shown_as, .origin = first, .step = step};
    if (even || taken->shown_as < 0) return SLAB_OK;
    int64_t *list = slab_arena_alloc(self->list->arena, (size_t)chosen.count, sizeof *list);
    if (!list) return slab_fail_memory(err);
    for (int64_t i = 0; i < chosen.count; i++) list[i] = stored_at(self, &old, chosen.offset + i);
    *axis = (slab_part_axis){.shown_as = taken->shown_as, .step = 1, .list = list};
    return SLAB_OK;
}

static bool same_axis(const slab_part_axis *a, const slab_part_axis *b)
{
    return a->shown_as == b->shown_as && a->origin == b->origin && a->step == b->step &&
           a->list == b->list;
}

static slab_status set_axes(slab_part_list *list, int rank, const slab_part_axis *axes,
                            slab_part *part, slab_error *err)
{
    int count = part->layout->rank;
    bool plain = count <= rank, as_before = list->axes && list->axis_count == count;
    for (int i = 0; i < count; i++) {
        plain &= same_axis(&axes[i], &(slab_part_axis){.shown_as = rank - count + i, .step = 1});
        as_before = as_before && same_axis(&axes[i], &list->axes[i]);
    }
    if (!plain && !as_before) {
        list->axes = slab_arena_dup(list->arena, axes, (size_t)count * sizeof *axes);
        list->axis_count = count;
        if (!list->axes) return slab_fail_memory(err);
    }
    part->axes = plain ? NULL : list->axes;
    return SLAB_OK;
}

static slab_status add_chosen(const placer *self, slab_error *err)
{
    const slab_placement *where = self->where;
    slab_part_list *list = self->list;
    slab_part part = *self->part;
    slab_part_axis axes[SLAB_MAX_RANK];
    for (int stored = 0; stored < part.layout->rank; stored++) {
        axes[stored] = slab_part_axis_of(self->var, self->part, stored);
        SLAB_TRY(compose(self, &axes[stored], err));
        if (axes[stored].origin == SLAB_NO_POSITION) return SLAB_OK;
    }
    SLAB_TRY(set_axes(list, where->rank, axes, &part, err));
    int64_t *start = slab_arena_alloc(list->arena, 2 * (size_t)where->rank, sizeof *start);
    if (!start) return slab_fail_memory(err);
    int64_t *size = start + where->rank;
    memcpy(start, where->start, (size_t)where->rank * sizeof *start);
    memcpy(size, where->size, (size_t)where->rank * sizeof *size);
    for (int axis = 0; axis < self->var->rank; axis++) {
        int to = where->axes[axis].shown_as;
        if (to < 0) continue;
        start[to] += self->chosen[axis].offset;
        size[to] = self->chosen[axis].count;
    }
    part.start = start;
    part.size = size;
    SLAB_TRY(slab_grow((void *)&list->items, &list->capacity, list->count + 1, sizeof part, err));
    list->items[list->count++] = part;
    return SLAB_OK;
}

static slab_status add_from_axis(placer *self, int axis, slab_error *err);

/* A part that repeats along an axis has no list there to leave positions out with. */
static slab_status add_between_holes(placer *self, int axis, run whole, slab_error *err)
{
    const int64_t *list = self->where->axes[axis].list;
    for (int64_t i = whole.offset, stop = i + whole.count; i < stop; i++) {
        int64_t first = i;
        while (i < stop && list[i] != SLAB_NO_POSITION) i++;
        self->chosen[axis] = (run){0, first, i - first};
        if (i > first) SLAB_TRY(add_from_axis(self, axis + 1, err));
    }
    return SLAB_OK;
}

/* Adds a part for each way of choosing a run within the old part on the axes from `axis` on. */
static slab_status add_from_axis(placer *self, int axis, slab_error *err)
{
    if (axis == self->var->rank) return add_chosen(self, err);
    const slab_part_axis *taken = &self->where->axes[axis];
    int64_t start = self->part->start[axis], size = self->part->size[axis];
    if (!taken->list) {
        int64_t count = taken->shown_as < 0 ? 1 : self->where->size[taken->shown_as];
        self->chosen[axis] = clip(taken, count, start, size);
        return self->chosen[axis].count > 0 ? add_from_axis(self, axis + 1, err) : SLAB_OK;
    }
    const run *runs = self->runs[axis];
    size_t low = 0, count = self->run_counts[axis];
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (runs[middle].first_position < start)
            low = middle + 1;
        else
            high = middle;
    }
    bool repeats = slab_part_stored_axis(self->var, self->part, axis) < 0;
    for (; low < count && runs[low].first_position < start + size; low++) {
        self->chosen[axis] = runs[low];
        SLAB_TRY(repeats ? add_between_holes(self, axis, runs[low], err)
                         : add_from_axis(self, axis + 1, err));
    }
    return SLAB_OK;
}

slab_status slab_part_list_add(slab_part_list *list, const slab_var *var,
                               const slab_placement *where, slab_error *err)
{
    for (int axis = 0; axis < where->rank; axis++) {
        if (where->size[axis] == 0) return SLAB_OK;
    }
    placer self = {.list = list, .var = var, .where = where};
    slab_status rc = SLAB_OK;
    for (int axis = 0; axis < var->rank; axis++) {
        if (rc == SLAB_OK && where->axes[axis].list) rc = find_runs(&self, axis, err);
    }
    for (size_t i = 0; i < var->part_count && rc == SLAB_OK; i++) {
        self.part = &var->parts[i];
        if (!slab_part_is_empty(var, self.part)) rc = add_from_axis(&self, 0, err);
    }
    for (int axis = 0; axis < var->rank; axis++) slab_free(self.runs[axis]);
    return rc;
}

/* A part with no elements. Only rank 0 has no such box: that part is the variable's fill. */
static slab_status add_empty(slab_part_list *list, const slab_part *model, const slab_var *var,
                             slab_error *err)
{
    slab_part part = *model;
    part.start = part.size = slab_part_at_zero;
    part.axes = NULL;
    if (part.layout->rank > var->rank || var->rank == 0) {
        slab_layout *layout = slab_arena_alloc(list->arena, 1, sizeof *layout);
        int64_t *one = slab_arena_dup(list->arena, &(int64_t){1}, sizeof *one);
        slab_part_axis *axis =
            slab_arena_dup(list->arena, &(slab_part_axis){.shown_as = -1, .step = 1}, sizeof *axis);
        if (!layout || !one || !axis) return slab_fail_memory(err);
        bool strings = slab_dtype_is_variable(var->type);
        *layout = (slab_layout){.rank = 1,
                                .type = var->type,
                                .cell = one,
                                .fill = var->fill,
                                .strings = strings ? SLAB_STRINGS_COUNTED : SLAB_STRINGS_NONE};
        part = (slab_part){.source = model->source,
                           .layout = layout,
                           .extent = slab_part_at_zero,
                           .start = slab_part_at_zero,
                           .size = slab_part_at_zero,
                           .axes = axis};
    }
    SLAB_TRY(slab_grow((void *)&list->items, &list->capacity, 1, sizeof part, err));
    list->items[list->count++] = part;
    return SLAB_OK;
}

slab_status slab_part_list_finish(slab_part_list *list, const slab_part *model, slab_var *var,
                                  slab_error *err)
{
    if (list->count == 0) SLAB_TRY(add_empty(list, model, var, err));
    slab_part *items = slab_realloc(list->items, list->count * sizeof *items);
    if (!items) return slab_fail_memory(err);
    list->items = NULL;
    if (!slab_arena_adopt(list->arena, items)) return slab_fail_memory(err);
    var->parts = items;
    var->part_count = list->count;
    var->grid = NULL;
    return slab_var_make_grid(var, list->arena, &(int64_t){SLAB_MAX_SLOTS}, err);
}

void slab_part_list_release(slab_part_list *list)
{
    slab_free(list->items);
    list->items = NULL;
}
