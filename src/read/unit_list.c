/* Sharing the units of one object out among tasks. */
#include "read/plan.h"

#include "base/checked.h"
#include "base/mem.h"

slab_status slab_unit_list_add(slab_unit_list *bundle, slab_decode_unit unit, slab_error *err)
{
    SLAB_TRY(
        slab_grow((void *)&bundle->units, &bundle->capacity, bundle->count + 1, sizeof unit, err));
    bundle->units[bundle->count++] = unit;
    return SLAB_OK;
}

void slab_unit_list_release(slab_unit_list *bundle)
{
    while (bundle->chunks) {
        slab_chunk_read *next = bundle->chunks->next;
        slab_chunk_free(bundle->chunks);
        bundle->chunks = next;
    }
    slab_free(bundle->units);
    slab_free(bundle->starts);
    *bundle = (slab_unit_list){0};
}

/* Where the task that starts at unit `first` ends. A local task is sized for the CPU's cache. A
 * remote one is about one request, so that its blocks decode while others are on their way. */
static size_t task_end(const slab_unit_list *bundle, size_t first)
{
    const slab_decode_unit *units = bundle->units;
    const slab_open_object *handle = units[first].chunk->place.handle;
    uint64_t bytes = 0, reach = units[first].offset;
    size_t end = first;
    for (; end < bundle->count && end - first < SLAB_TASK_UNITS; end++) {
        const slab_decode_unit *unit = &units[end];
        if (unit->length == SLAB_WHOLE_OBJECT) return SLAB_MAX(end, first + 1);
        uint64_t weight = handle->remote ? unit->length : unit->size;
        if (end > first) {
            if (bytes + weight > (handle->remote ? handle->costs.request : SLAB_TASK_BYTES)) break;
            /* Threads that compress store a block a little out of turn, which is no gap. */
            bool apart = unit->offset > reach + handle->costs.gap + 2 * unit->length;
            if (handle->remote && apart && bytes >= handle->costs.whole) break;
        }
        bytes += weight;
        reach = SLAB_MAX(reach, unit->offset + unit->length);
    }
    return end;
}

static slab_status run_task(void *arg, size_t task, slab_error *err)
{
    const slab_unit_list *bundle = arg;
    const size_t *starts = bundle->starts + task;
    return slab_units_read(bundle->units + starts[0], starts[1] - starts[0], err);
}

static void bundle_free(void *arg)
{
    slab_unit_list_release(arg);
    slab_free(arg);
}

slab_status slab_unit_list_start(slab_unit_list *bundle, bool now, slab_error *err)
{
    if (bundle->count == 0 || (now && task_end(bundle, 0) == bundle->count)) {
        slab_status rc =
            bundle->count ? slab_units_read(bundle->units, bundle->count, err) : SLAB_OK;
        slab_unit_list_release(bundle);
        return rc;
    }
    size_t tasks = 0, capacity = 0;
    for (size_t first = 0;; first = task_end(bundle, first), tasks++) {
        SLAB_TRY(slab_grow((void *)&bundle->starts, &capacity, tasks + 1, sizeof first, err));
        bundle->starts[tasks] = first;
        if (first == bundle->count) break;
    }
    slab_unit_list *moved = slab_memdup(bundle, sizeof *bundle);
    if (!moved) return slab_fail_memory(err);
    *bundle = (slab_unit_list){0};
    return slab_spawn(tasks, run_task, moved, bundle_free, err);
}
