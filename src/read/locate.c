#include "read/locate.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/system.h"
#include "manifest/chunk_key.h"
#include "read/confirm.h"
#include "read/error_context.h"
#include "read/index_cache.h"
#include "read/missing.h"
#include "read/paged_table.h"
#include "read/plan_chunk.h"
#include "read/read_ahead.h"
#include "read/tiling.h"

#include <inttypes.h>

/* Small chunks are not worth a task each, even when that leaves cores idle. */
#define LEAST_TASK_BYTES ((uint64_t)128 << 10)

static const slab_entry not_stored = {.offset = UINT64_MAX, .length = UINT64_MAX};

/* The touched cells of a part (level 0), or the touched inner chunks of one shard. */
typedef struct grid_level {
    slab_part_read *part_read;
    int depth;
    size_t per_task;
    slab_entry *addresses; /* for each box, where they were looked up beforehand */
    slab_buf paged;        /* what those of a paged table point into */
    slab_chunk_location shard;
    int64_t cell[SLAB_MAX_RANK]; /* that holds the shard */
    int64_t extent[SLAB_MAX_RANK];
    slab_tiling tiling;
} grid_level;

/* What one task keeps from box to box. */
typedef struct locate_task {
    const grid_level *grid_level;
    slab_open_object *opened; /* of the last box */
    uint32_t target;
    slab_unit_list list;
    slab_buf url;
    bool found_missing;
} locate_task;

static slab_status start_level(slab_part_read *part_read, const slab_box_selection *selected,
                               int depth, const int64_t *cell, slab_chunk_location shard,
                               slab_error *err);

static slab_span box_at(const void *arg, int axis, int64_t position)
{
    const grid_level *level = arg;
    const slab_layout *layout = level->part_read->part->layout;
    int stored = axis - level->part_read->added;
    if (stored < 0) return (slab_span){0, 0, 1};
    if (level->depth == 0) return slab_layout_cell_at(layout, stored, position);
    int64_t length = layout->shards[level->depth - 1].inner[stored];
    int64_t origin = level->tiling.selected.box[axis].start, index = (position - origin) / length;
    return (slab_span){index, origin + index * length, length};
}

static uint64_t cell_number(const slab_part_read *part_read, const slab_box_selection *box)
{
    int64_t cell[SLAB_MAX_RANK];
    return slab_read_cell_of(part_read, box, cell);
}

static bool is_paged(const grid_level *level)
{
    return level->depth == 0 && level->part_read->part->map.kind == SLAB_MAP_ICECHUNK;
}

static slab_entry address_in(const slab_entry *entry)
{
    return entry ? *entry : not_stored;
}

/* Copies the touched cells' addresses out of a table that is not in the manifest, so that it is
 * looked at once and can be evicted. */
static slab_status look_up_in_table(grid_level *level, slab_error *err)
{
    slab_cached_index table;
    slab_status rc = slab_chunk_table_get(level->part_read, &table, err);
    for (size_t i = 0; i < level->tiling.count && rc == SLAB_OK; i++) {
        slab_box_selection box;
        if (!slab_tiling_get(&level->tiling, i, &box)) continue;
        const slab_entry *entry = NULL;
        rc = slab_chunk_table_find(&table, cell_number(level->part_read, &box), &entry, err);
        level->addresses[i] = address_in(entry);
    }
    slab_cached_index_release(&table);
    return rc;
}

static slab_status look_up_in_shard(grid_level *level, slab_error *err)
{
    const slab_layout *layout = level->part_read->part->layout;
    const slab_shard *shard = &layout->shards[level->depth - 1];
    int added = level->part_read->added;
    uint64_t strides[SLAB_MAX_RANK], count = 1;
    for (int i = layout->rank - 1; i >= 0; i--) {
        int axis = shard->index.order ? shard->index.order[i] : i;
        strides[axis] = count;
        count *= (uint64_t)(level->tiling.selected.box[added + axis].length / shard->inner[axis]);
    }
    slab_cached_index table;
    slab_status rc = slab_shard_index_get(&level->shard, &shard->index, count, &table, err);
    for (size_t i = 0; i < level->tiling.count && rc == SLAB_OK; i++) {
        slab_box_selection box;
        slab_tiling_get(&level->tiling, i, &box);
        uint64_t number = 0, length = level->shard.length;
        for (int axis = 0; axis < layout->rank; axis++)
            number += strides[axis] * (uint64_t)box.box[added + axis].index;
        const uint64_t *pair = (const uint64_t *)table.data + 2 * number;
        level->addresses[i] = not_stored;
        if (pair[0] == UINT64_MAX && pair[1] == UINT64_MAX) continue;
        if (pair[0] > length || pair[1] > length - pair[0])
            rc = slab_fail(err, SLAB_ERR_FORMAT,
                           "the shard is truncated or corrupt: its index puts inner chunk %" PRIu64
                           " past its end",
                           number);
        level->addresses[i] =
            (slab_entry){.offset = level->shard.offset + pair[0], .length = pair[1]};
    }
    slab_cached_index_release(&table);
    return rc;
}

static slab_status store_fill(const slab_part_read *part_read, const slab_box_selection *selected,
                              const void *value, slab_error *err)
{
    if (part_read->op->purpose != SLAB_READ_VALUES) return SLAB_OK;
    void *memory = slab_malloc(slab_loop_nest_size(selected));
    if (!memory) return slab_fail_memory(err);
    slab_loop_nest nest;
    slab_loop_nest_init(&nest, memory, selected, NULL);
    slab_status rc = slab_scatter_fill(&part_read->converter, &nest, value, err);
    slab_free(memory);
    return rc;
}

/* Starts on the units gathered so far, since the next are of another object. A local object is done
 * with at once, which bounds the open descriptors. */
static slab_status finish_object(locate_task *task, bool last, slab_error *err)
{
    bool now = last || !task->opened || !task->opened->remote;
    slab_open_object_close(task->opened);
    task->opened = NULL;
    return slab_unit_list_start(&task->list, now, err);
}

static slab_status open_key(locate_task *task, const int64_t *cell, slab_error *err)
{
    slab_part_read *part_read = task->grid_level->part_read;
    slab_buf_truncate(&task->url, 0);
    slab_chunk_key_prefix(part_read->part, &task->url);
    slab_chunk_key_append(part_read->part->layout, cell, &task->url);
    SLAB_TRY(slab_buf_status(&task->url, err));
    slab_status rc = slab_open_object_new(part_read, task->url.data, NULL, &task->opened, err);
    if (rc == SLAB_OK) task->opened->optional = true;
    if (rc == SLAB_OK && task->opened->remote) part_read->missing.asked++;
    return rc == SLAB_ERR_NOT_FOUND ? slab_missing_check_not_nested(part_read, cell, err) : rc;
}

static slab_status open_target(locate_task *task, uint32_t target, slab_error *err)
{
    slab_part_read *part_read = task->grid_level->part_read;
    const slab_map *map = &part_read->part->map;
    if (target == SLAB_IN_BLOB) return slab_open_object_blob(part_read, &task->opened, err);
    const slab_source *source = map->target_count ? &map->targets[target] : part_read->part->source;
    if (!slab_version_summary(source->version).kind)
        return slab_open_object_new(part_read, source->url, source->version, &task->opened, err);
    const slab_request_state *request = part_read->request;
    slab_version confirmed;
    SLAB_TRY(slab_confirm_file(&part_read->op->engine, request->manifest, request->var, source,
                               &confirmed, err));
    return slab_open_object_new(part_read, source->url, &confirmed, &task->opened, err);
}

static slab_entry address_of(const grid_level *level, size_t index, const slab_box_selection *box)
{
    const slab_map *map = &level->part_read->part->map;
    if (level->addresses) return level->addresses[index];
    if (map->kind == SLAB_MAP_KEYS) return (slab_entry){.length = SLAB_WHOLE_OBJECT};
    uint64_t number = cell_number(level->part_read, box);
    if (map->kind == SLAB_MAP_TABLE)
        return address_in(slab_entries_find(map->entries, map->entry_count, number));
    return (slab_entry){.offset = map->offset + number * map->stride, .length = map->length};
}

static slab_status locate_box(locate_task *task, size_t index, slab_error *err)
{
    const grid_level *level = task->grid_level;
    slab_part_read *part_read = level->part_read;
    const slab_layout *layout = part_read->part->layout;
    slab_box_selection box;
    if (!slab_tiling_get(&level->tiling, index, &box))
        return store_fill(part_read, &box, layout->pad ? layout->pad : layout->fill, err);
    int64_t cell[SLAB_MAX_RANK];
    for (int axis = 0; axis < layout->rank; axis++)
        cell[axis] = level->depth ? level->cell[axis] : box.box[part_read->added + axis].index;

    slab_entry at = address_of(level, index, &box);
    bool stored = at.offset != UINT64_MAX, by_key = part_read->part->map.kind == SLAB_MAP_KEYS;
    slab_status rc = SLAB_OK;
    if (stored && level->depth == 0 && (by_key || !task->opened || task->target != at.target)) {
        SLAB_TRY(finish_object(task, false, err));
        task->target = at.target;
        rc = by_key            ? open_key(task, cell, err)
             : is_paged(level) ? slab_paged_open(part_read, &level->paged, &at, &task->opened, err)
                               : open_target(task, at.target, err);
        if (rc != SLAB_OK) return slab_read_add_context(part_read, NULL, cell, rc, err);
    }
    if (!stored || !task->opened) {
        /* A shard's index is proof enough that its store is there. */
        task->found_missing |= level->depth == 0;
        rc = slab_missing_allowed(part_read, err);
        if (rc != SLAB_OK) return slab_read_add_context(part_read, NULL, cell, rc, err);
        return store_fill(part_read, &box, layout->fill, err);
    }
    slab_chunk_location location = {task->opened, at.offset, at.length,
                                    is_paged(level) ? 0 : at.skip};
    if (level->depth < layout->shard_count)
        return start_level(part_read, &box, level->depth + 1, cell, location, err);
    return slab_plan_chunk(part_read, &box, cell, location, &task->list, err);
}

static slab_status locate_boxes(void *arg, size_t number, slab_error *err)
{
    const grid_level *level = arg;
    locate_task task = {.grid_level = level,
                        .opened =
                            level->depth ? slab_open_object_retain(level->shard.opened) : NULL};
    size_t first = number * level->per_task,
           end = SLAB_MIN(first + level->per_task, level->tiling.count);
    slab_status rc = SLAB_OK;
    bool ahead = !level->depth && slab_read_ahead_suits(level->part_read->part, end - first);
    long disk_reads = ahead ? slab_thread_disk_reads() : 0;
    for (size_t index = first; index < end && rc == SLAB_OK; index++) {
        if (ahead && index == first + SLAB_READ_AHEAD_AFTER &&
            slab_thread_disk_reads() > disk_reads)
            slab_read_ahead(level->part_read, &level->tiling, index, end);
        rc = locate_box(&task, index, err);
    }
    if (rc == SLAB_OK) rc = finish_object(&task, true, err);
    if (rc == SLAB_OK && task.found_missing)
        rc = slab_read_add_context(level->part_read, NULL, NULL,
                                   slab_missing_check_source(level->part_read, err), err);
    slab_open_object_close(task.opened);
    slab_unit_list_release(&task.list);
    slab_buf_release(&task.url);
    return rc;
}

/* Boxes for one task: as many as make a task's worth of work, or of one request. */
static size_t boxes_per_task(const grid_level *level)
{
    const slab_part *part = level->part_read->part;
    const slab_layout *layout = part->layout;
    const char *url = level->depth             ? slab_object_url(level->shard.opened->object)
                      : part->map.target_count ? part->map.targets[0].url
                                               : part->source->url;
    bool remote = !slab_url_is_local(url);
    if (level->depth < layout->shard_count ||
        (remote && !level->depth && (part->map.kind == SLAB_MAP_KEYS || is_paged(level))))
        return 1;
    int64_t size;
    if (!slab_product(slab_layout_chunk(layout), layout->rank, layout->type.size, &size)) return 1;
    uint64_t threads = (uint64_t)slab_pool_threads(level->part_read->op->engine.pool), total;
    if (!slab_mul((uint64_t)size, level->tiling.count, &total)) total = UINT64_MAX;
    uint64_t share =
        remote ? slab_store_costs_of(url).request
               : SLAB_MIN(SLAB_MAX(total / threads, LEAST_TASK_BYTES), SLAB_READ_TASK_BYTES);
    return SLAB_MIN(SLAB_MAX(share / (uint64_t)size, 1), SLAB_READ_TASK_UNITS);
}

static void level_free(void *arg)
{
    grid_level *level = arg;
    slab_open_object_close(level->shard.opened);
    slab_tiling_release(&level->tiling);
    slab_free(level->addresses);
    slab_buf_release(&level->paged);
    slab_free(level);
}

static slab_status look_up_addresses(grid_level *level, slab_error *err)
{
    slab_map_kind kind = level->part_read->part->map.kind;
    if (level->depth == 0 && !slab_map_is_lazy(kind) && !is_paged(level)) return SLAB_OK;
    level->addresses = slab_calloc(level->tiling.count, sizeof *level->addresses);
    if (!level->addresses) return slab_fail_memory(err);
    if (is_paged(level))
        return slab_paged_look_up(level->part_read, &level->tiling, level->addresses, &level->paged,
                                  err);
    return level->depth ? look_up_in_shard(level, err) : look_up_in_table(level, err);
}

static slab_status start_level(slab_part_read *part_read, const slab_box_selection *selected,
                               int depth, const int64_t *cell, slab_chunk_location shard,
                               slab_error *err)
{
    const slab_part *part = part_read->part;
    grid_level *level = slab_malloc(sizeof *level);
    if (!level) return slab_fail_memory(err);
    level->part_read = part_read;
    level->depth = depth;
    level->addresses = NULL;
    level->paged = (slab_buf){0};
    level->shard = shard;
    if (shard.opened) slab_open_object_retain(shard.opened);
    for (int axis = 0; axis < selected->rank; axis++)
        level->extent[axis] = axis < part_read->added ? 1 : part->extent[axis - part_read->added];
    if (cell) memcpy(level->cell, cell, (size_t)part->layout->rank * sizeof *cell);

    slab_tiling_grid grid = {box_at, level, depth ? NULL : level->extent};
    slab_status rc = slab_tiling_init(&level->tiling, selected, grid, err);
    if (rc == SLAB_OK) rc = look_up_addresses(level, err);
    if (rc == SLAB_OK) {
        level->per_task = boxes_per_task(level);
        size_t tasks = (level->tiling.count + level->per_task - 1) / level->per_task;
        return slab_spawn_or_call(tasks, locate_boxes, level, level_free, err);
    }
    if (shard.opened && slab_open_object_absent(shard.opened, &rc, err)) {
        rc = slab_missing_note(part_read, cell, err);
        if (rc == SLAB_OK) rc = store_fill(part_read, selected, part->layout->fill, err);
    }
    level_free(level);
    return slab_read_add_context(part_read, shard.opened, cell, rc, err);
}

slab_status slab_locate_part(slab_part_read *part_read, const slab_box_selection *selected,
                             slab_error *err)
{
    SLAB_TRY(
        slab_read_add_context(part_read, NULL, NULL, slab_metadata_check(part_read, err), err));
    const slab_request_state *request = part_read->request;
    slab_status rc = slab_confirm_labels(&part_read->op->engine, request->manifest, request->var,
                                         part_read->part, err);
    SLAB_TRY(slab_read_add_context(part_read, NULL, NULL, rc, err));
    return start_level(part_read, selected, 0, NULL, (slab_chunk_location){0}, err);
}
