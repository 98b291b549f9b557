#include "read/unit_list.h"

#include "base/checked.h"
#include "base/mem.h"

slab_status slab_unit_list_add(slab_unit_list *list, slab_decode_unit unit, slab_error *err)
{
    SLAB_TRY(slab_grow((void *)&list->units, &list->capacity, list->count + 1, sizeof unit, err));
    list->units[list->count++] = unit;
    return SLAB_OK;
}

void slab_unit_list_release(slab_unit_list *list)
{
    while (list->chunks) {
        slab_chunk_read *next = list->chunks->next;
        slab_chunk_free(list->chunks);
        list->chunks = next;
    }
    slab_free(list->units);
    slab_free(list->starts);
    *list = (slab_unit_list){0};
}

/* Where the task that starts at unit `first` ends. A local task is sized for the CPU's cache. A
 * remote one is about one request, so that its blocks decode while others are on their way. */
static size_t task_end(const slab_unit_list *list, size_t first)
{
    const slab_decode_unit *units = list->units;
    const slab_open_object *opened = units[first].chunk->location.opened;
    uint64_t bytes = 0, reach = units[first].offset;
    size_t end = first;
    for (; end < list->count && end - first < SLAB_READ_TASK_UNITS; end++) {
        const slab_decode_unit *unit = &units[end];
        if (unit->length == SLAB_WHOLE_OBJECT) return SLAB_MAX(end, first + 1);
        uint64_t weight = opened->remote ? unit->length : unit->size;
        if (end > first) {
            if (bytes + weight > (opened->remote ? opened->costs.request : SLAB_READ_TASK_BYTES))
                break;
            /* Threads that compress store a block a little out of turn, which is no gap. */
            bool apart = unit->offset > reach + opened->costs.gap + 2 * unit->length;
            if (opened->remote && apart && bytes >= opened->costs.whole) break;
        }
        bytes += weight;
        reach = SLAB_MAX(reach, unit->offset + unit->length);
    }
    return end;
}

static slab_status run_task(void *arg, size_t task, slab_error *err)
{
    const slab_unit_list *list = arg;
    const size_t *starts = list->starts + task;
    return slab_fetch_units(list->units + starts[0], starts[1] - starts[0], err);
}

static void list_free(void *arg)
{
    slab_unit_list_release(arg);
    slab_free(arg);
}

slab_status slab_unit_list_start(slab_unit_list *list, bool now, slab_error *err)
{
    if (list->count == 0 || (now && task_end(list, 0) == list->count)) {
        slab_status rc = list->count ? slab_fetch_units(list->units, list->count, err) : SLAB_OK;
        slab_unit_list_release(list);
        return rc;
    }
    size_t tasks = 0, capacity = 0;
    for (size_t first = 0;; first = task_end(list, first), tasks++) {
        SLAB_TRY(slab_grow((void *)&list->starts, &capacity, tasks + 1, sizeof first, err));
        list->starts[tasks] = first;
        if (first == list->count) break;
    }
    slab_unit_list *moved = slab_memdup(list, sizeof *list);
    if (!moved) return slab_fail_memory(err);
    *list = (slab_unit_list){0};
    return slab_spawn(tasks, run_task, moved, list_free, err);
}
