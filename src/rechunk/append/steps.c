#include "rechunk/append/steps.h"

#include "base/dtype.h"
#include "base/mem.h"
#include "base/parallel.h"

#include <math.h>
#include <string.h>

#define ADVICE "; overlap=\"given\" would rewrite it"
#define LARGEST_COMPARISON (64 * SLAB_MIB)

static int64_t position_of(const slab_index *index, int64_t step)
{
    return index->list ? index->list[step] : index->start + step * index->step;
}

static slab_status add_part(slab_append *append, const slab_index *index, int axis,
                            const slab_part *part, slab_error *err)
{
    int64_t start = part->start[axis], stop = start + part->size[axis], first = index->count,
            end = 0, inside = 0;
    bool run = !index->list && index->step == 1;
    int64_t from = run ? SLAB_MAX(start - index->start, 0) : 0,
            to = run ? SLAB_MIN(stop - index->start, index->count) : index->count;
    for (int64_t step = from; step < to; step++) {
        if (position_of(index, step) < start || position_of(index, step) >= stop) continue;
        first = SLAB_MIN(first, step);
        end = step + 1;
        inside++;
    }
    if (!inside) return SLAB_OK;
    slab_appended_source source = {part->source->url, .whole = inside == stop - start};
    const slab_appended_source *known = slab_appended_find(&append->given, source.url);
    source.first = known ? SLAB_MIN(first, known->first) : first;
    source.count = (known ? SLAB_MAX(end, known->first + known->count) : end) - source.first;
    source.whole &= !known || known->whole;
    /* References and stores say nothing of the objects that hold their values. */
    if (part->source->version && !part->map.target_count && part->map.kind != SLAB_MAP_KEYS)
        source.version = slab_version_portable(part->source->version);
    return slab_appended_put(&append->given, source, err);
}

slab_status slab_append_list_sources(slab_append *append, const slab_writer *writer,
                                     slab_error *err)
{
    const slab_outputs *outputs = &writer->outputs;
    /* Coordinates that a join has rewritten no longer tell their sources. */
    for (int coordinates = 0; coordinates < 2 && !append->given.count; coordinates++) {
        for (const slab_output *output = outputs->items; output < outputs->items + outputs->count;
             output++) {
            int axis = slab_append_axis(output, append->dim);
            if (axis < 0 || output->subset->coordinate != coordinates) continue;
            int own = output->axes[axis];
            for (size_t i = 0; i < output->var->part_count; i++)
                SLAB_TRY(add_part(append, &output->index[own], own, &output->var->parts[i], err));
        }
    }
    slab_io io = {writer->engine.stores, &outputs->manifest->queries};
    for (size_t i = 0; i < append->given.count; i++) {
        slab_appended_source *source = &append->given.items[i], now = *source;
        if (!source->version.tag[0] || !slab_url_is_path(source->url)) continue;
        SLAB_TRY(slab_appended_look(&io, &now, err));
        source->changed = now.changed;
    }
    return SLAB_OK;
}

static slab_status refuse_step(const slab_append *append, int64_t step, const char *why,
                               slab_error *err)
{
    const char *url = "the sources";
    for (const slab_appended_source *source = append->given.items;
         source < append->given.items + append->given.count; source++)
        if (step >= source->first && step < source->first + source->count) url = source->url;
    char text[64];
    slab_append_label_text(&append->labels, step, text);
    return slab_fail(err, SLAB_ERR_EXISTS, "%s: %s=%s of %s %s", append->target, append->dim, text,
                     url, why);
}

/* The step of `old` that has this label, or -1. `hint` is tried first. */
static int64_t find_label(const slab_append_labels *old, bool rising,
                          const slab_append_labels *labels, int64_t step, int64_t hint)
{
    if (hint < old->count && !slab_append_labels_compare(old, hint, labels, step, INFINITY))
        return hint;
    for (int64_t low = 0, high = old->count; low < high;) {
        int64_t middle = rising ? low + (high - low) / 2 : low;
        int order = slab_append_labels_compare(old, middle, labels, step, INFINITY);
        if (!order) return middle;
        if (rising && order > 0)
            high = middle;
        else
            low = middle + 1;
    }
    return -1;
}

/* Marks the steps that the target has from one source, which is not as it was recorded. */
static slab_status decide_overlap(slab_append *append, const slab_appended_source *source,
                                  const bool *claimed, bool rewrite, slab_error *err)
{
    const slab_appended_source *then = slab_appended_find(&append->recorded, source->url);
    slab_appended_state state = then ? slab_appended_compare(then, source) : SLAB_APPENDED_UNSURE;
    for (int64_t step = source->first; step < source->first + source->count; step++) {
        int64_t place = append->places[step];
        bool own = then && place >= then->first && place < then->first + then->count;
        if (place >= append->length || (own && state == SLAB_APPENDED_SAME)) continue;
        if (!rewrite && own && state == SLAB_APPENDED_CHANGED)
            return refuse_step(append, step, "was taken before that source changed" ADVICE, err);
        if (!rewrite && !own && claimed[place] && source->version.tag[0])
            return refuse_step(append, step, "is there already, from another source" ADVICE, err);
        append->actions[step] = rewrite ? SLAB_APPEND_WRITE : SLAB_APPEND_COMPARE;
    }
    return SLAB_OK;
}

slab_status slab_append_place(slab_append *append, slab_writer *writer,
                              const slab_append_labels *old, slab_error *err)
{
    const slab_append_labels *labels = &append->labels;
    bool rising = old->stored,
         *claimed = slab_arena_alloc(&writer->arena, (size_t)old->count, sizeof *claimed);
    if (!claimed) return slab_fail_memory(err);
    for (int64_t i = 1; rising && i < old->count; i++)
        rising = slab_append_labels_compare(old, i - 1, old, i, INFINITY) < 0;
    append->new_length = append->length = old->count;
    for (int64_t step = 0, place = -1; step < labels->count; step++) {
        place = find_label(old, rising, labels, step, place + 1);
        if (place < 0 && rising && old->count &&
            slab_append_labels_compare(old, old->count - 1, labels, step, INFINITY) > 0)
            return refuse_step(append, step,
                               "lies before the target's last step; only a rechunk of all the "
                               "sources, with overwrite, can put it in",
                               err);
        append->actions[step] = place < 0 ? SLAB_APPEND_WRITE : SLAB_APPEND_SKIP;
        append->places[step] = place < 0 ? append->new_length++ : place;
    }
    for (const slab_appended_source *then = append->recorded.items;
         then < append->recorded.items + append->recorded.count; then++)
        if (then->whole && then->count <= old->count - then->first)
            memset(claimed + then->first, true, (size_t)then->count);
    for (size_t i = 0; i < append->given.count; i++)
        SLAB_TRY(
            decide_overlap(append, &append->given.items[i], claimed, writer->options.rewrite, err));
    return SLAB_OK;
}

slab_status slab_append_narrow(const slab_append *append, slab_output *output, slab_arena *arena,
                               slab_error *err)
{
    int axis = slab_append_axis(output, append->dim), own = output->axes[axis];
    int64_t object = output->object[axis], start = append->new_length, stop = 0;
    for (int64_t step = 0; step < append->labels.count; step++) {
        if (append->actions[step] != SLAB_APPEND_WRITE) continue;
        start = SLAB_MIN(start, append->places[step] / object * object);
        stop = SLAB_MAX(stop,
                        SLAB_MIN((append->places[step] / object + 1) * object, append->new_length));
    }
    int64_t count = SLAB_MAX(stop - start, 0);
    int64_t *shape = slab_arena_dup(arena, output->shape, (size_t)output->rank * sizeof *shape);
    slab_index *index =
        slab_arena_dup(arena, output->index, (size_t)output->var->rank * sizeof *index);
    int64_t *list = slab_arena_alloc(arena, (size_t)count, sizeof *list);
    bool *kept = slab_arena_alloc(arena, (size_t)count, sizeof *kept);
    slab_output_tail tail = {append->store, slab_manifest_find(append->store, output->var->name),
                             axis, start, kept};
    if (!shape || !index || !list || !kept ||
        !(output->tail = slab_arena_dup(arena, &tail, sizeof tail)))
        return slab_fail_memory(err);
    memset(kept, true, (size_t)count);
    int64_t any = 0;
    bool one_run = true;
    for (int64_t step = 0; step < append->labels.count; step++) {
        if (append->actions[step] != SLAB_APPEND_WRITE) continue;
        kept[append->places[step] - start] = false;
        list[append->places[step] - start] = any = position_of(&index[own], step);
    }
    /* For the plan, a step that is kept stands at one that is read anyway. */
    for (int64_t i = count; i-- > 0; any = list[i]) {
        if (kept[i]) list[i] = any;
        one_run &= i + 1 == count || list[i] + 1 == any;
    }
    index[own] = (slab_index){one_run ? any : 0, 1, count, one_run ? NULL : list, false};
    shape[axis] = count;
    output->shape = shape;
    output->index = index;
    return SLAB_OK;
}

/* The number of the first element that differs, or `count`. NaNs are equal. */
static size_t first_difference(slab_dtype type, const uint8_t *a, const uint8_t *b, size_t count)
{
    for (size_t i = 0; i < count; i++, a += type.size, b += type.size) {
        const slab_string *x = (const slab_string *)(const void *)a,
                          *y = (const slab_string *)(const void *)b;
        if (slab_dtype_is_variable(type)
                ? x->size == y->size && (!x->size || !memcmp(x->data, y->data, x->size))
                : !memcmp(a, b, type.size))
            continue;
        double reals[2] = {0};
        for (int side = 0; side < 2 && type.kind == SLAB_KIND_FLOAT; side++)
            slab_cast(&reals[side], SLAB_DTYPE(FLOAT, 8), side ? b : a, type, 1);
        if (!isnan(reals[0]) || !isnan(reals[1])) return i;
    }
    return count;
}

static slab_status compare_box(const slab_append *append, const slab_writer *writer,
                               const slab_output *output, const slab_box *box, uint8_t *room,
                               slab_error *err)
{
    int axis = slab_append_axis(output, append->dim);
    size_t count = (size_t)slab_volume(box->size, box->rank);
    uint8_t *theirs = room + count * output->type.size;
    slab_scan_view view;
    slab_box there = *box;
    there.start[axis] = append->places[box->start[axis]];
    SLAB_TRY(slab_scan_view_init(
        &view, &writer->engine,
        &(slab_var_request){.manifest = append->store,
                            .var = slab_manifest_find(append->store, output->var->name)},
        err));
    memset(room, 0, 2 * count * output->type.size);
    slab_status rc =
        slab_output_read(&writer->engine, writer->outputs.manifest, output, box, room, err);
    if (rc == SLAB_OK) rc = slab_scan_view_read(&writer->engine, &view, &there, theirs, err);
    size_t at = rc == SLAB_OK ? first_difference(output->type, room, theirs, count) : count;
    if (slab_dtype_is_variable(output->type))
        slab_strings_free((slab_string *)(void *)room, 2 * count);
    if (at == count) return rc;
    int64_t step = box->start[axis] + (int64_t)at /
                                          slab_volume(box->size + axis + 1, box->rank - axis - 1) %
                                          box->size[axis];
    return refuse_step(append, step, "is there already, with other values" ADVICE, err);
}

static slab_status compare_run(const slab_append *append, const slab_writer *writer,
                               const slab_output *output, int64_t first, int64_t count,
                               slab_error *err)
{
    slab_box all = slab_box_of_shape(output->shape, output->rank), box;
    int axis = slab_append_axis(output, append->dim);
    all.size[axis] = count;
    if (!slab_volume(all.size, all.rank)) return SLAB_OK;
    int64_t shape[SLAB_MAX_RANK];
    for (int i = 0; i < all.rank; i++) shape[i] = SLAB_MIN(output->chunk[i], all.size[i]);
    uint64_t bytes = SLAB_MIN(slab_budget_limit(writer->engine.budget) / 8, LARGEST_COMPARISON);
    int64_t most =
        SLAB_MAX((int64_t)(bytes / SLAB_MAX(output->type.size, output->string_bytes)), 1);
    slab_shape_grow(shape, all.size, all.rank, most);
    slab_shape_cut(shape, all.rank, most);
    uint8_t *room = slab_malloc(2 * slab_output_bytes(output, shape));
    slab_status rc = room ? SLAB_OK : slab_fail_memory(err);
    for (int64_t i = 0, boxes = slab_box_cells(&all, shape); rc == SLAB_OK && i < boxes; i++) {
        slab_box_cell(&all, shape, i, &box);
        slab_box_intersect(&box, &all, &box);
        box.start[axis] += first;
        rc = compare_box(append, writer, output, &box, room, err);
    }
    slab_free(room);
    return rc;
}

slab_status slab_append_compare(const slab_append *append, const slab_writer *writer,
                                slab_error *err)
{
    for (int64_t first = 0, stop = 1; first < append->labels.count; first = stop++) {
        if (append->actions[first] != SLAB_APPEND_COMPARE) continue;
        while (stop < append->labels.count && append->actions[stop] == SLAB_APPEND_COMPARE &&
               append->places[stop] == append->places[stop - 1] + 1)
            stop++;
        for (size_t i = 0; i < writer->outputs.count; i++)
            if (!append->whole[i].subset->coordinate)
                SLAB_TRY(compare_run(append, writer, &append->whole[i], first, stop - first, err));
    }
    return SLAB_OK;
}
