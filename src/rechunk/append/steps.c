#include "rechunk/append/steps.h"

#include "base/dtype.h"
#include "base/mem.h"
#include "base/parallel.h"
#include "format/registry.h"

#include <math.h>
#include <string.h>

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
    const slab_format_ops *format = slab_format_named(outputs->manifest->format);
    append->pooled = format && format->assemble && outputs->manifest->source_count > 1;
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

slab_status slab_append_refuse(const slab_append *append, int64_t step, const char *why,
                               slab_error *err)
{
    const char *url = "the sources";
    for (const slab_appended_source *source = append->given.items;
         !append->pooled && source < append->given.items + append->given.count; source++)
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
            return slab_append_refuse(
                append, step, "was taken before that source changed" SLAB_APPEND_ADVICE, err);
        if (!rewrite && !own && claimed[place] && source->version.tag[0])
            return slab_append_refuse(
                append, step, "is there already, from another source" SLAB_APPEND_ADVICE, err);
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
            return slab_append_refuse(
                append, step,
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
