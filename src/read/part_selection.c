#include "read/part_selection.h"

#include "base/mem.h"
#include "manifest/part_grid.h"

struct slab_position_list {
    struct slab_position_list *next;
    slab_index_pair items[];
};

void *slab_position_lists_alloc(slab_position_lists *lists, size_t size)
{
    struct slab_position_list *list = slab_malloc(sizeof *list + size);
    if (!list) return NULL;
    list->next = atomic_exchange(lists, list);
    return list->items;
}

static slab_index_pair *new_list(slab_position_lists *lists, int64_t count)
{
    return slab_position_lists_alloc(lists, (size_t)count * sizeof(slab_index_pair));
}

void slab_position_lists_release(slab_position_lists *lists)
{
    for (struct slab_position_list *list = atomic_exchange(lists, NULL), *next; list; list = next) {
        next = list->next;
        slab_free(list);
    }
}

bool slab_part_selection_widen(const slab_box_selection *whole, const slab_part *part,
                               slab_box_selection *box)
{
    for (int axis = 0; axis < box->rank; axis++) {
        const slab_axis_selection *all = &whole->axes[axis];
        if (all->coords || box->box[axis].length == part->size[axis]) continue;
        int64_t first = slab_axis_selection_find(all, 0, part->start[axis]);
        if (slab_axis_selection_at(all, first) < box->box[axis].start) return false;
        box->axes[axis].count =
            slab_axis_selection_find(all, first, part->start[axis] + part->size[axis]) - first;
    }
    return true;
}

slab_status slab_part_selection_fill(const slab_var *var, const slab_result *result,
                                     const slab_box_selection *box, slab_error *err)
{
    if (!result->data) return SLAB_OK;
    const slab_layout plain = {.type = var->type};
    slab_converter converter;
    SLAB_TRY(slab_converter_init(&converter, var, &(slab_part){.layout = &plain}, result, err));
    void *memory = slab_malloc(slab_loop_nest_size(box));
    if (!memory) return slab_fail_memory(err);
    slab_loop_nest nest;
    slab_loop_nest_init(&nest, memory, box, NULL);
    slab_status rc = slab_scatter_fill(&converter, &nest, var->fill, err);
    slab_free(memory);
    return rc;
}

typedef struct mapping {
    const slab_var *var;
    const slab_part *part;
    const slab_result *result;
    slab_position_lists *lists;
    slab_box_selection *box;
    bool any;
} mapping;

/* Maps the points along one axis, and fills and drops those that have no stored position. */
static slab_status map_points(mapping *self, int axis, const slab_part_axis *shown, slab_error *err)
{
    slab_box_selection *box = self->box;
    slab_axis_selection *positions = &box->axes[axis];
    positions->coord_base = self->part->start[axis];
    positions->at = shown->origin;
    positions->coord_step = shown->step;
    positions->lookup = shown->list;
    if (!shown->list) return SLAB_OK;
    int64_t count = box->point_count, kept = 0, holes = count;
    slab_index_pair *points = new_list(self->lists, count);
    if (!points) return slab_fail_memory(err);
    for (int64_t i = 0; i < count; i++) {
        bool stored = slab_axis_selection_point(positions, box->points[i].out) != SLAB_NO_POSITION;
        points[stored ? kept++ : --holes] = box->points[i];
    }
    box->points = points + kept;
    box->point_count = count - kept;
    if (kept < count) SLAB_TRY(slab_part_selection_fill(self->var, self->result, box, err));
    box->points = points;
    box->point_count = kept;
    self->any = kept > 0;
    return SLAB_OK;
}

/* Likewise for an axis whose stored positions are not evenly spaced and rising or falling. */
static slab_status map_to_list(mapping *self, int axis, const slab_part_axis *shown,
                               slab_error *err)
{
    slab_axis_selection *positions = &self->box->axes[axis];
    int64_t count = positions->count, holes = 0;
    slab_index_pair *list = new_list(self->lists, count);
    if (!list) return slab_fail_memory(err);
    for (int64_t i = 0; i < count; i++) {
        int64_t offset = slab_axis_selection_at(positions, i) - self->part->start[axis];
        int64_t out = slab_axis_selection_out(positions, i);
        list[i] = (slab_index_pair){slab_part_position(shown, offset), out};
        holes += list[i].at == SLAB_NO_POSITION;
    }
    slab_index_pairs_sort(list, count);
    *positions = (slab_axis_selection){.count = holes, .list = list};
    if (holes) SLAB_TRY(slab_part_selection_fill(self->var, self->result, self->box, err));
    *positions = (slab_axis_selection){.count = count - holes, .list = list + holes};
    self->any = holes < count;
    return SLAB_OK;
}

/* A `shown` with a step of 0 stands for an axis along which the part repeats. */
static slab_status map_axis(mapping *self, int axis, const slab_part_axis *shown, slab_error *err)
{
    slab_axis_selection *positions = &self->box->axes[axis];
    int64_t start = self->part->start[axis];
    if (positions->coords) return map_points(self, axis, shown, err);
    if (!shown->list && (shown->step == 1 || (!shown->step && self->part->size[axis] == 1))) {
        positions->at += shown->origin - start;
        return SLAB_OK;
    }
    if (shown->list || positions->list || !shown->step) return map_to_list(self, axis, shown, err);
    positions->at = slab_part_position(shown, positions->at - start);
    positions->step = positions->count > 1 ? positions->step * shown->step : 1;
    if (positions->step > 0) return SLAB_OK;
    positions->at += (positions->count - 1) * positions->step;
    positions->out += (positions->count - 1) * positions->out_step;
    positions->step = -positions->step;
    positions->out_step = -positions->out_step;
    return SLAB_OK;
}

/* Puts the axes in the order of slab_part_selection_stored. */
static void reorder(const slab_part *part, const int *stored_axes, int added,
                    slab_box_selection *box)
{
    slab_axis_selection shown[SLAB_MAX_RANK];
    int rank = box->rank, repeated = 0;
    memcpy(shown, box->axes, (size_t)rank * sizeof *shown);
    box->rank = added + part->layout->rank;
    for (int stored = 0; stored < part->layout->rank; stored++) {
        box->axes[added + stored] =
            (slab_axis_selection){.count = 1, .at = part->axes[stored].origin, .step = 1};
    }
    for (int axis = 0; axis < rank; axis++)
        box->axes[stored_axes[axis] < 0 ? repeated++ : added + stored_axes[axis]] = shown[axis];
    for (int axis = 0; axis < box->rank; axis++) box->box[axis] = (slab_span){0, 0, 1};
}

slab_status slab_part_selection_stored(const slab_var *var, const slab_part *part,
                                       const slab_result *result, slab_position_lists *lists,
                                       slab_box_selection *box, int *added, bool *any,
                                       slab_error *err)
{
    mapping self = {var, part, result, lists, box, true};
    int stored_axes[SLAB_MAX_RANK] = {0};
    *added = 0;
    for (int axis = 0; axis < var->rank && self.any; axis++) {
        int stored = stored_axes[axis] = slab_part_stored_axis(var, part, axis);
        slab_part_axis shown = {0};
        if (stored >= 0) shown = slab_part_axis_of(var, part, stored);
        *added += stored < 0;
        SLAB_TRY(map_axis(&self, axis, &shown, err));
    }
    *any = self.any;
    if (self.any && part->axes) reorder(part, stored_axes, *added, box);
    return SLAB_OK;
}

bool slab_part_selection_differs_only_along(const slab_box_selection *a,
                                            const slab_box_selection *b, int axis)
{
    bool same = a->rank == b->rank && a->points == b->points && a->point_count == b->point_count &&
                !a->axes[axis].coords && !b->axes[axis].coords;
    for (int other = 0; same && other < a->rank; other++)
        same = other == axis || memcmp(&a->axes[other], &b->axes[other], sizeof *a->axes) == 0;
    return same;
}

slab_status slab_merged_axis_add(slab_merged_axis *merged, const slab_axis_selection *positions,
                                 slab_error *err)
{
    SLAB_TRY(slab_grow((void *)&merged->items, &merged->capacity,
                       merged->count + (size_t)positions->count, sizeof *merged->items, err));
    for (int64_t i = 0; i < positions->count; i++)
        merged->items[merged->count++] = (slab_index_pair){slab_axis_selection_at(positions, i),
                                                           slab_axis_selection_out(positions, i)};
    return SLAB_OK;
}

slab_status slab_merged_axis_finish(const slab_merged_axis *merged, slab_position_lists *lists,
                                    slab_axis_selection *out, slab_error *err)
{
    int64_t count = (int64_t)merged->count;
    slab_index_pair *list = new_list(lists, count);
    if (!list) return slab_fail_memory(err);
    memcpy(list, merged->items, merged->count * sizeof *list);
    slab_index_pairs_sort(list, count);
    *out = (slab_axis_selection){.count = count, .list = list};
    return SLAB_OK;
}
