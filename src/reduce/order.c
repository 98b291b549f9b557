#include "reduce/order.h"

#include "base/mem.h"

/* Values in a block. It stays in the CPU's cache, unless its ends cost a request or cut into the
 * compressed blocks of a larger chunk. */
#define BLOCK_VALUES ((int64_t)1 << 18)
#define LARGE_BLOCK_VALUES ((int64_t)1 << 21)
/* A block spans this many chunks along the axis of differences, since it reads into one more. */
#define DIFF_CHUNKS 16
/* A segment has so many values, and so many for each cell, that merging it costs little. */
#define SEGMENT_VALUES ((int64_t)1 << 22)
#define SEGMENT_DEPTH 32
/* Enough tasks for any cluster, whose sums travel. */
#define USUAL_TASKS 256
/* Steps of at least this many values are worth reading out of order. */
#define LARGE_STEP ((int64_t)1 << 13)

static bool labels_rise(const slab_reduce_spec *spec)
{
    for (int64_t i = 1; i < spec->label_count; i++)
        if (spec->asked.labels[i] < spec->asked.labels[i - 1]) return false;
    return true;
}

/* Where each step is stored apart, reads group after group, so that few are open at once. */
static slab_status gather_groups(slab_reduce_spec *spec, slab_error *err)
{
    slab_reduction *asked = &spec->asked;
    slab_scan_view *view = &spec->chunk.view;
    int axis = spec->label_axis;
    if (axis < 0 || !view->var || spec->chunk.shape[axis] > 1 || asked->window > 1 ||
        (asked->diff && asked->diff_axis == axis) || spec->weight_strides[axis] ||
        slab_volume(spec->shape, spec->rank) / spec->shape[axis] < LARGE_STEP || labels_rise(spec))
        return SLAB_OK;
    slab_index *index = &view->index[view->axes[axis]];
    if (index->pointwise) return SLAB_OK;
    size_t count = (size_t)spec->label_count;
    int64_t *list = slab_arena_alloc(&spec->arena, count, sizeof *list);
    int32_t *labels = slab_arena_alloc(&spec->arena, count, sizeof *labels);
    int64_t *next = slab_arena_alloc(&spec->arena, (size_t)asked->group_count + 2, sizeof *next);
    if (!list || !labels || !next) return slab_fail_memory(err);
    for (size_t i = 0; i < count; i++) next[asked->labels[i] + 2]++;
    for (int64_t group = 0; group < asked->group_count; group++) next[group + 1] += next[group];
    for (size_t i = 0; i < count; i++) {
        int64_t to = next[asked->labels[i] + 1]++;
        labels[to] = asked->labels[i];
        list[to] = index->list ? index->list[i] : index->start + (int64_t)i * index->step;
    }
    index->list = list;
    asked->labels = labels;
    return SLAB_OK;
}

static slab_status cut_blocks(slab_reduce_order *order, slab_reduce_spec *spec, slab_error *err)
{
    const slab_read_chunk *chunk = &spec->chunk;
    int64_t *block = order->block, shape[SLAB_MAX_RANK];
    for (int axis = 0; axis < spec->rank; axis++)
        block[axis] = SLAB_MIN(chunk->shape[axis], spec->shape[axis]);
    if (spec->asked.diff) {
        int axis = spec->asked.diff_axis;
        int64_t times = SLAB_MAX(2 * LARGE_BLOCK_VALUES / slab_volume(block, spec->rank), 1);
        block[axis] = SLAB_MIN(block[axis] * SLAB_MIN(times, DIFF_CHUNKS), spec->shape[axis]);
    }
    bool large = chunk->remote || (chunk->compressed && chunk->divided);
    slab_shape_grow(block, spec->shape, spec->rank, large ? LARGE_BLOCK_VALUES : BLOCK_VALUES);
    for (int axis = 0; axis < spec->rank; axis++)
        shape[axis] = slab_reduce_is_reduced(spec, axis) ? block[axis] : spec->shape[axis];

    int axis = order->outermost = SLAB_MAX(spec->inner, 0);
    bool across = spec->inner >= 0 && slab_reduce_is_reduced(spec, axis);
    for (int64_t row = spec->rank ? block[axis] : 1; axis-- > 0; order->outermost = axis) {
        if (spec->asked.window_axis == axis || spec->asked.window_axis == spec->inner) break;
        if (spec->shape[axis] == 1) continue;
        row *= block[axis];
        if (slab_reduce_is_reduced(spec, axis) != across || (across && row > SLAB_REDUCE_PIECE))
            break;
    }
    slab_box all = slab_box_of_shape(spec->shape, spec->rank);
    return slab_scan_grid_init(&order->blocks, chunk, &all, shape, &spec->arena, err);
}

static void cut_segments(slab_reduce_order *order, const slab_reduce_spec *spec)
{
    int64_t volume = slab_volume(order->block, spec->rank), blocks = order->blocks.count;
    int64_t cells = slab_reduce_cell_strides(spec, order->block, NULL),
            groups = spec->asked.group_count;
    int64_t depth = SEGMENT_DEPTH * (spec->label_axis < 0 ? SLAB_MAX(groups, 1) : 1);
    int64_t few =
        slab_ceil_div(blocks, slab_ceil_div(USUAL_TASKS, slab_ceil_div(spec->cells, cells)));
    if (spec->label_axis >= 0 && labels_rise(spec))
        few = SLAB_MIN(few, blocks / SLAB_MAX(groups, 1));
    int64_t least =
        SLAB_MAX(slab_ceil_div(SEGMENT_VALUES, volume), slab_ceil_div(depth, volume / cells));
    order->segment_blocks = SLAB_MIN(SLAB_MAX(least, few), blocks);
    order->segments = slab_ceil_div(blocks, order->segment_blocks);
}

/* Lists the groups of each segment, and notes the first and the last segment of each group. */
static slab_status list_touched(slab_reduce_order *order, slab_reduce_spec *spec, slab_error *err)
{
    const slab_reduction *asked = &spec->asked;
    int axis = spec->label_axis;
    int64_t reach = asked->window_axis == axis ? asked->window / 2 : 0;
    size_t count = 0, capacity = 0;
    order->touched_from =
        slab_arena_alloc(&spec->arena, (size_t)order->segments + 1, sizeof(int64_t));
    slab_status rc = order->touched_from
                         ? slab_grow(&order->touched, &capacity, 1, sizeof(int32_t), err)
                         : slab_fail_memory(err);
    for (int64_t number = 0; rc == SLAB_OK && number < order->blocks.count; number++) {
        int64_t segment = number / order->segment_blocks;
        slab_box block;
        slab_scan_grid_at(&order->blocks, number, &block);
        int64_t stop = SLAB_MIN(block.start[axis] + block.size[axis] + reach, spec->shape[axis]);
        for (int64_t i = SLAB_MAX(block.start[axis] - reach, 0); rc == SLAB_OK && i < stop; i++) {
            int32_t group = asked->labels[i];
            if (group < 0 || order->groups[group].last == segment) continue;
            if (order->groups[group].first < 0) order->groups[group].first = segment;
            order->groups[group].last = segment;
            rc = slab_grow(&order->touched, &capacity, count + 1, sizeof(int32_t), err);
            if (rc == SLAB_OK) order->touched[count++] = group;
        }
        order->touched_from[segment + 1] = (int64_t)count;
        order->most_touched =
            SLAB_MAX(order->most_touched, slab_reduce_touched_count(order, segment));
        if (rc == SLAB_OK) rc = slab_check_cancel(err);
    }
    return !order->touched || slab_arena_adopt(&spec->arena, order->touched)
               ? rc
               : slab_fail_memory(err);
}

/* A slot is free again once its group's last segment is merged. */
static slab_status assign_slots(slab_reduce_order *order, int64_t groups, slab_error *err)
{
    int64_t *spare = slab_calloc((size_t)groups, sizeof *spare), spares = 0;
    if (!spare) return slab_fail_memory(err);
    for (int64_t segment = 0; segment < order->segments; segment++) {
        for (int64_t i = 0; i < slab_reduce_touched_count(order, segment); i++) {
            struct slab_reduce_life *life =
                &order->groups[slab_reduce_touched_at(order, segment, i)];
            if (life->first == life->last) continue;
            if (life->first == segment) life->slot = spares ? spare[--spares] : order->slots++;
            if (life->last == segment) spare[spares++] = life->slot;
        }
    }
    slab_free(spare);
    return SLAB_OK;
}

slab_status slab_reduce_order_init(slab_reduce_order *order, slab_reduce_spec *spec,
                                   slab_error *err)
{
    *order = (slab_reduce_order){0};
    SLAB_TRY(gather_groups(spec, err));
    SLAB_TRY(cut_blocks(order, spec, err));
    cut_segments(order, spec);
    int64_t groups = spec->asked.group_count;
    order->groups = slab_arena_alloc(&spec->arena, (size_t)groups, sizeof *order->groups);
    if (!order->groups) return slab_fail_memory(err);
    bool listed = spec->label_axis >= 0;
    for (int64_t group = 0; group < groups; group++)
        order->groups[group] =
            (struct slab_reduce_life){listed ? -1 : 0, listed ? -1 : order->segments - 1, 0};
    if (listed)
        SLAB_TRY(list_touched(order, spec, err));
    else
        order->most_touched = groups;
    return assign_slots(order, groups, err);
}

int64_t slab_reduce_touched_count(const slab_reduce_order *order, int64_t segment)
{
    const int64_t *from = order->touched_from;
    return from ? from[segment + 1] - from[segment] : order->most_touched;
}

int32_t slab_reduce_touched_at(const slab_reduce_order *order, int64_t segment, int64_t index)
{
    return order->touched_from ? order->touched[order->touched_from[segment] + index]
                               : (int32_t)index;
}

void slab_reduce_column_shape(const slab_reduce_spec *spec, const int64_t *limit, int64_t cells,
                              int64_t *shape)
{
    int64_t most[SLAB_MAX_RANK];
    for (int axis = 0; axis < spec->rank; axis++) {
        most[axis] = slab_reduce_is_reduced(spec, axis) ? 1 : limit[axis];
        shape[axis] = SLAB_MIN(spec->chunk.shape[axis], most[axis]);
    }
    slab_shape_cut(shape, spec->rank, cells);
    slab_shape_grow(shape, most, spec->rank, cells);
    for (int axis = 0; axis < spec->rank; axis++)
        if (slab_reduce_is_reduced(spec, axis)) shape[axis] = spec->shape[axis];
}
