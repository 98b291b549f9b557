#include "manifest/part_grid.h"

#include "base/checked.h"
#include "base/mem.h"

#include <stdlib.h>

#define EMPTY_SLOT UINT32_MAX

struct slab_part_grid {
    uint32_t *slots; /* the number of each slot's part, in C order */
    slab_edges edges[];
};

const int64_t slab_part_at_zero[SLAB_MAX_RANK] = {0};

void slab_var_set_only_part(slab_var *var, slab_part *part)
{
    part->start = slab_part_at_zero;
    part->size = var->shape;
    part->axes = NULL;
    var->parts = part;
    var->part_count = 1;
    var->grid = NULL;
    var->fill = NULL;
}

bool slab_part_is_empty(const slab_var *var, const slab_part *part)
{
    for (int axis = 0; axis < var->rank; axis++) {
        if (part->size[axis] == 0) return true;
    }
    return false;
}

static int compare_positions(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* Every place where a part starts or stops. `found` has room for two a part, and two more. */
static slab_status find_edges(const slab_var *var, int axis, int64_t *found, slab_arena *arena,
                              slab_edges *out, slab_error *err)
{
    size_t count = 1, kept = 1;
    bool rising = true;
    found[0] = 0;
    for (const slab_part *part = var->parts; part < var->parts + var->part_count; part++) {
        if (slab_part_is_empty(var, part)) continue;
        int64_t ends[] = {part->start[axis], part->start[axis] + part->size[axis]};
        for (int i = 0; i < 2; i++) {
            if (ends[i] == 0 || ends[i] == found[count - 1]) continue;
            rising &= ends[i] > found[count - 1];
            found[count++] = ends[i];
        }
    }
    found[count++] = var->shape[axis];
    if (!rising) qsort(found, count, sizeof *found, compare_positions);
    for (size_t i = 1; i < count; i++) {
        if (found[i] != found[kept - 1]) found[kept++] = found[i];
    }
    *out = (slab_edges){slab_arena_dup(arena, found, kept * sizeof *found), (int64_t)kept - 1};
    return out->at ? SLAB_OK : slab_fail_memory(err);
}

/* Marks the slots of part `number` from `axis` on. False if one is taken. */
static bool mark_slots(const slab_var *var, uint32_t number, int axis, int64_t slot)
{
    const slab_part_grid *grid = var->grid;
    if (axis == var->rank) {
        if (grid->slots[slot] != EMPTY_SLOT) return false;
        grid->slots[slot] = number;
        return true;
    }
    const slab_part *part = &var->parts[number];
    const slab_edges *edges = &grid->edges[axis];
    int64_t stop = part->start[axis] + part->size[axis];
    for (int64_t i = slab_edges_span_at(edges, part->start[axis]).index; edges->at[i] < stop; i++) {
        if (!mark_slots(var, number, axis + 1, slot * edges->count + i)) return false;
    }
    return true;
}

/* Whether the parts, which do not overlap, hold all that may be read. */
static bool is_covered(const slab_var *var)
{
    int64_t left = 1;
    const int64_t *from = var->window ? var->window : slab_part_at_zero;
    const int64_t *to = var->window ? var->window + var->rank : var->shape;
    for (int axis = 0; axis < var->rank; axis++) left *= to[axis] - from[axis];
    for (const slab_part *part = var->parts; part < var->parts + var->part_count; part++) {
        int64_t held = 1;
        for (int axis = 0; axis < var->rank; axis++) {
            int64_t stop = SLAB_MIN(part->start[axis] + part->size[axis], to[axis]);
            held *= SLAB_MAX(stop - SLAB_MAX(part->start[axis], from[axis]), 0);
        }
        left -= held;
    }
    return left == 0;
}

static bool needs_grid(const slab_var *var)
{
    bool whole = var->part_count == 1;
    for (int axis = 0; axis < var->rank; axis++) {
        if (var->shape[axis] == 0) return false;
        whole &= var->parts->size[axis] == var->shape[axis];
    }
    return !whole;
}

slab_status slab_var_make_grid(slab_var *var, slab_arena *arena, int64_t *slots_left,
                               slab_error *err)
{
    if (var->grid || !needs_grid(var)) return SLAB_OK;
    slab_part_grid *grid =
        slab_arena_alloc(arena, 1, sizeof *grid + (size_t)var->rank * sizeof *grid->edges);
    int64_t *found = grid ? slab_malloc(2 * (var->part_count + 1) * sizeof *found) : NULL;
    slab_status rc = found ? SLAB_OK : slab_fail_memory(err);
    int64_t count = 1; /* no more than the variable has elements */
    for (int axis = 0; axis < var->rank && rc == SLAB_OK; axis++) {
        rc = find_edges(var, axis, found, arena, &grid->edges[axis], err);
        count *= grid->edges[axis].count;
    }
    slab_free(found);
    SLAB_TRY(rc);
    if (count > *slots_left || var->part_count >= EMPTY_SLOT)
        return slab_fail(err, SLAB_ERR_FORMAT,
                         "its parts are too scattered: their grid passes the limit of 2^27 slots");
    *slots_left -= count;
    grid->slots = slab_arena_alloc(arena, (size_t)count, sizeof *grid->slots);
    if (!grid->slots) return slab_fail_memory(err);
    memset(grid->slots, 0xff, (size_t)count * sizeof *grid->slots);
    var->grid = grid;
    for (uint32_t i = 0; i < var->part_count; i++) {
        if (!slab_part_is_empty(var, &var->parts[i]) && !mark_slots(var, i, 0, 0))
            return slab_fail(err, SLAB_ERR_FORMAT, "its parts overlap");
    }
    if (var->fill || is_covered(var)) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_FORMAT, "its parts leave a gap");
}

slab_span slab_var_span_at(const slab_var *var, int axis, int64_t position)
{
    if (!var->grid) return (slab_span){0, 0, var->shape[axis]};
    return slab_edges_span_at(&var->grid->edges[axis], position);
}

const slab_part *slab_var_part(const slab_var *var, const slab_span *slots)
{
    const slab_part_grid *grid = var->grid;
    if (!grid) return var->parts;
    int64_t slot = 0;
    for (int axis = 0; axis < var->rank; axis++)
        slot = slot * grid->edges[axis].count + slots[axis].index;
    return grid->slots[slot] == EMPTY_SLOT ? NULL : &var->parts[grid->slots[slot]];
}

const slab_part *slab_var_part_along(const slab_var *var, int axis, int64_t position)
{
    const slab_part_grid *grid = var->grid;
    if (!grid) return slab_part_is_empty(var, var->parts) ? NULL : var->parts;
    int64_t outer = 1, inner = 1, index = slab_var_span_at(var, axis, position).index;
    for (int other = 0; other < var->rank; other++) {
        if (other != axis) *(other < axis ? &outer : &inner) *= grid->edges[other].count;
    }
    for (int64_t row = 0; row < outer; row++) {
        const uint32_t *slots = grid->slots + (row * grid->edges[axis].count + index) * inner;
        for (int64_t i = 0; i < inner; i++) {
            if (slots[i] != EMPTY_SLOT) return &var->parts[slots[i]];
        }
    }
    return NULL;
}

const slab_part *slab_var_largest_part(const slab_var *var)
{
    const slab_part *largest = var->parts;
    int64_t most = 0, count;
    for (const slab_part *part = var->parts; part < var->parts + var->part_count; part++) {
        if (!slab_product(part->size, var->rank, 1, &count) || count <= most) continue;
        largest = part;
        most = count;
    }
    return largest;
}

slab_part_axis slab_part_axis_of(const slab_var *var, const slab_part *part, int stored)
{
    if (part->axes) return part->axes[stored];
    return (slab_part_axis){.shown_as = var->rank - part->layout->rank + stored, .step = 1};
}

int slab_part_stored_axis(const slab_var *var, const slab_part *part, int axis)
{
    for (int stored = 0; stored < part->layout->rank; stored++) {
        if (slab_part_axis_of(var, part, stored).shown_as == axis) return stored;
    }
    return -1;
}

int64_t slab_part_chunk_length(const slab_var *var, const slab_part *part, int axis)
{
    const slab_layout *layout = part->layout;
    int stored = slab_part_stored_axis(var, part, axis);
    if (stored < 0) return 1;
    slab_part_axis shown = slab_part_axis_of(var, part, stored);
    int64_t length = (layout->unreadable ? layout->cell : slab_layout_chunk(layout))[stored];
    return shown.list ? length : slab_ceil_div(length, llabs(shown.step));
}

slab_span slab_part_chunk_span(const slab_var *var, const slab_part *part, int axis,
                               int64_t position, int64_t limit)
{
    int64_t offset = position - part->start[axis], before = offset;
    int64_t after = part->size[axis] - 1 - offset;
    int stored = slab_part_stored_axis(var, part, axis);
    slab_part_axis shown = stored < 0 ? (slab_part_axis){0} : slab_part_axis_of(var, part, stored);
    int64_t at = slab_part_position(&shown, offset);
    if (stored < 0 || shown.list) {
        int64_t length = slab_part_chunk_length(var, part, axis);
        if (limit > 0) length = SLAB_MIN(length, limit);
        before = offset % length;
        after = SLAB_MIN(after, length - 1 - before);
    } else if (!part->layout->unreadable && at < part->extent[stored]) {
        slab_span chunk = slab_layout_chunk_at(part->layout, stored, at);
        int64_t below = at - chunk.start, above = chunk.length - 1 - below;
        if (limit > 0) {
            below %= limit;
            above = SLAB_MIN(above, limit - 1 - below);
        }
        before = SLAB_MIN(before, (shown.step > 0 ? below : above) / llabs(shown.step));
        after = SLAB_MIN(after, (shown.step > 0 ? above : below) / llabs(shown.step));
    }
    return (slab_span){0, position - before, before + 1 + after};
}
