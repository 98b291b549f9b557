/* From a part's selection to the stored bytes of each chunk that it touches. */
#include "read/plan.h"

#include "base/checked.h"
#include "base/mem.h"
#include "read/tiling.h"

#include <inttypes.h>

/* Small chunks are not worth a task each, even when that leaves cores idle. */
#define LEAST_TASK_BYTES ((uint64_t)128 << 10)

/* Where a table or a shard index says that a box is stored. */
typedef struct address {
    uint64_t offset;
    uint64_t length;
    uint32_t target;
    uint32_t skip;
} address;

static const address not_stored = {UINT64_MAX, UINT64_MAX, 0, 0};

/* The touched cells of a part (level 0), or the touched inner chunks of one shard. */
typedef struct tier {
    slab_part_read *site;
    int level;
    size_t per_task;
    address *addresses; /* for each box, where they were looked up beforehand */
    slab_chunk_location shard;
    int64_t cell[SLAB_MAX_RANK]; /* that holds the shard */
    int64_t extent[SLAB_MAX_RANK];
    slab_tiling tiling;
} tier;

/* What one task keeps from box to box. */
typedef struct visit {
    const tier *tier;
    slab_open_object *handle; /* of the last box */
    uint32_t target;
    slab_unit_list bundle;
    slab_buf url;
    bool met_absent;
} visit;

static slab_status start_tier(slab_part_read *site, const slab_box_selection *patch, int level,
                              const int64_t *cell, slab_chunk_location shard, slab_error *err);

static slab_span box_at(const void *arg, int axis, int64_t position)
{
    const tier *t = arg;
    const slab_layout *layout = t->site->part->layout;
    int stored = axis - t->site->added;
    if (stored < 0) return (slab_span){0, 0, 1};
    if (t->level == 0) return slab_layout_cell_at(layout, stored, position);
    int64_t length = layout->shards[t->level - 1].inner[stored];
    int64_t origin = t->tiling.patch.box[axis].start, index = (position - origin) / length;
    return (slab_span){index, origin + index * length, length};
}

static uint64_t cell_number(const slab_part_read *site, const slab_box_selection *box)
{
    const slab_part *part = site->part;
    uint64_t number = 0;
    for (int axis = 0; axis < part->layout->rank; axis++)
        number = number * (uint64_t)slab_layout_cells(part->layout, axis, part->extent[axis]) +
                 (uint64_t)box->box[site->added + axis].index;
    return number;
}

static address find_entry(const slab_entry *entries, size_t count, uint64_t cell)
{
    size_t low = cell < count && entries[cell].cell == cell ? cell : 0;
    for (size_t high = low ? low : count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (entries[middle].cell < cell)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == count || entries[low].cell != cell) return not_stored;
    const slab_entry *entry = &entries[low];
    return (address){entry->offset, entry->length, entry->target, entry->skip};
}

/* Copies the touched cells' addresses out of a table that is not in the manifest, so that it is
 * looked at once and can be evicted. */
static slab_status consult_table(tier *t, slab_error *err)
{
    slab_cached_index table;
    slab_status rc = slab_chunk_table_get(t->site, &table, err);
    for (size_t i = 0; i < t->tiling.count && rc == SLAB_OK; i++) {
        slab_box_selection box;
        if (!slab_tiling_get(&t->tiling, i, &box)) continue;
        t->addresses[i] =
            find_entry(table.data, table.size / sizeof(slab_entry), cell_number(t->site, &box));
    }
    slab_cached_index_release(&table);
    return rc;
}

static slab_status consult_shard_index(tier *t, slab_error *err)
{
    const slab_layout *layout = t->site->part->layout;
    const slab_shard *shard = &layout->shards[t->level - 1];
    int added = t->site->added;
    uint64_t strides[SLAB_MAX_RANK], count = 1;
    for (int i = layout->rank - 1; i >= 0; i--) {
        int axis = shard->index.order ? shard->index.order[i] : i;
        strides[axis] = count;
        count *= (uint64_t)(t->tiling.patch.box[added + axis].length / shard->inner[axis]);
    }
    slab_cached_index table;
    slab_status rc = slab_shard_index_get(&t->shard, &shard->index, count, &table, err);
    for (size_t i = 0; i < t->tiling.count && rc == SLAB_OK; i++) {
        slab_box_selection box;
        slab_tiling_get(&t->tiling, i, &box);
        uint64_t number = 0, length = t->shard.length;
        for (int axis = 0; axis < layout->rank; axis++)
            number += strides[axis] * (uint64_t)box.box[added + axis].index;
        const uint64_t *pair = (const uint64_t *)table.data + 2 * number;
        t->addresses[i] = not_stored;
        if (pair[0] == UINT64_MAX && pair[1] == UINT64_MAX) continue;
        if (pair[0] > length || pair[1] > length - pair[0])
            rc = slab_fail(err, SLAB_ERR_FORMAT,
                           "the shard is truncated or corrupt: its index puts inner chunk %" PRIu64
                           " past its end",
                           number);
        t->addresses[i] = (address){t->shard.offset + pair[0], pair[1], 0, 0};
    }
    slab_cached_index_release(&table);
    return rc;
}

static slab_status store_fill(const slab_part_read *site, const slab_box_selection *patch,
                              const void *value, slab_error *err)
{
    if (site->reading->purpose != SLAB_TO_READ) return SLAB_OK;
    void *memory = slab_malloc(slab_loop_nest_size(patch));
    if (!memory) return slab_fail_memory(err);
    slab_loop_nest walk;
    slab_loop_nest_init(&walk, memory, patch, NULL);
    slab_status rc = slab_scatter_fill(&site->converter, &walk, value, err);
    slab_free(memory);
    return rc;
}

/* Starts on the units gathered so far, since the next are of another object. A local object is done
 * with at once, which bounds the open descriptors. */
static slab_status leave_object(visit *v, bool last, slab_error *err)
{
    bool now = last || !v->handle || !v->handle->remote;
    slab_open_object_close(v->handle);
    v->handle = NULL;
    return slab_unit_list_start(&v->bundle, now, err);
}

static slab_status open_key(visit *v, const int64_t *cell, slab_error *err)
{
    slab_part_read *site = v->tier->site;
    slab_buf_truncate(&v->url, 0);
    slab_array_url(site->part, &v->url);
    slab_key_of(site->part->layout, cell, &v->url);
    SLAB_TRY(slab_buf_status(&v->url, err));
    slab_status rc = slab_open_object_new(site, v->url.data, NULL, &v->handle, err);
    if (rc == SLAB_OK) v->handle->optional = true;
    if (rc == SLAB_OK && v->handle->remote) site->absences.asked++;
    return rc == SLAB_ERR_NOT_FOUND ? slab_check_not_nested(site, cell, err) : rc;
}

static slab_status open_target(visit *v, uint32_t target, slab_error *err)
{
    slab_part_read *site = v->tier->site;
    const slab_map *map = &site->part->map;
    v->target = target;
    if (target == SLAB_IN_BLOB) return slab_open_object_blob(site, &v->handle, err);
    const slab_source *source = map->target_count ? &map->targets[target] : site->part->source;
    return slab_open_object_new(site, source->url, source->version, &v->handle, err);
}

static address address_of(const tier *t, size_t index, const slab_box_selection *box)
{
    const slab_map *map = &t->site->part->map;
    if (t->addresses) return t->addresses[index];
    if (map->kind == SLAB_MAP_KEYS) return (address){0, SLAB_WHOLE_OBJECT, 0, 0};
    uint64_t number = cell_number(t->site, box);
    if (map->kind == SLAB_MAP_TABLE) return find_entry(map->entries, map->entry_count, number);
    return (address){map->offset + number * map->stride, map->length, 0, 0};
}

static slab_status visit_box(visit *v, size_t index, slab_error *err)
{
    const tier *t = v->tier;
    slab_part_read *site = t->site;
    const slab_layout *layout = site->part->layout;
    slab_box_selection box;
    if (!slab_tiling_get(&t->tiling, index, &box))
        return store_fill(site, &box, layout->pad ? layout->pad : layout->fill, err);
    int64_t cell[SLAB_MAX_RANK];
    for (int axis = 0; axis < layout->rank; axis++)
        cell[axis] = t->level ? t->cell[axis] : box.box[site->added + axis].index;

    address at = address_of(t, index, &box);
    bool stored = at.offset != UINT64_MAX, by_key = site->part->map.kind == SLAB_MAP_KEYS;
    slab_status rc = SLAB_OK;
    if (stored && t->level == 0 && (by_key || !v->handle || v->target != at.target)) {
        SLAB_TRY(leave_object(v, false, err));
        rc = by_key ? open_key(v, cell, err) : open_target(v, at.target, err);
        if (rc != SLAB_OK) return slab_read_add_context(site, NULL, cell, rc, err);
    }
    if (!stored || !v->handle) {
        /* A shard's index is proof enough that its store is there. */
        v->met_absent |= t->level == 0;
        rc = slab_absence_allowed(site, err);
        if (rc != SLAB_OK) return slab_read_add_context(site, NULL, cell, rc, err);
        return store_fill(site, &box, layout->fill, err);
    }
    slab_chunk_location place = {v->handle, at.offset, at.length, at.skip};
    if (t->level < layout->shard_count)
        return start_tier(site, &box, t->level + 1, cell, place, err);
    return slab_chunk_plan(site, &box, cell, place, &v->bundle, err);
}

static slab_status visit_boxes(void *arg, size_t task, slab_error *err)
{
    const tier *t = arg;
    visit v = {.tier = t, .handle = t->level ? slab_open_object_retain(t->shard.handle) : NULL};
    size_t first = task * t->per_task, end = SLAB_MIN(first + t->per_task, t->tiling.count);
    slab_status rc = SLAB_OK;
    for (size_t index = first; index < end && rc == SLAB_OK; index++)
        rc = visit_box(&v, index, err);
    if (rc == SLAB_OK) rc = leave_object(&v, true, err);
    if (rc == SLAB_OK && v.met_absent)
        rc = slab_read_add_context(t->site, NULL, NULL, slab_read_check_source(t->site, err), err);
    slab_open_object_close(v.handle);
    slab_unit_list_release(&v.bundle);
    slab_buf_release(&v.url);
    return rc;
}

/* Boxes for one task: as many as make a task's worth of work, or of one request. */
static size_t boxes_per_task(const tier *t)
{
    const slab_part *part = t->site->part;
    const slab_layout *layout = part->layout;
    const char *url = t->level                 ? slab_object_url(t->shard.handle->object)
                      : part->map.target_count ? part->map.targets[0].url
                                               : part->source->url;
    bool remote = !slab_url_is_local(url);
    if (t->level < layout->shard_count || (remote && !t->level && part->map.kind == SLAB_MAP_KEYS))
        return 1;
    int64_t size;
    if (!slab_product(slab_layout_chunk(layout), layout->rank, layout->type.size, &size)) return 1;
    uint64_t threads = (uint64_t)slab_pool_threads(t->site->reading->engine.pool), total;
    if (!slab_mul((uint64_t)size, t->tiling.count, &total)) total = UINT64_MAX;
    uint64_t share = remote
                         ? slab_store_costs_of(url).request
                         : SLAB_MIN(SLAB_MAX(total / threads, LEAST_TASK_BYTES), SLAB_TASK_BYTES);
    return SLAB_MIN(SLAB_MAX(share / (uint64_t)size, 1), SLAB_TASK_UNITS);
}

static void tier_free(void *arg)
{
    tier *t = arg;
    slab_open_object_close(t->shard.handle);
    slab_tiling_release(&t->tiling);
    slab_free(t->addresses);
    slab_free(t);
}

static slab_status look_up_addresses(tier *t, slab_error *err)
{
    slab_map_kind kind = t->site->part->map.kind;
    if (t->level == 0 && kind != SLAB_MAP_HDF5 && kind != SLAB_MAP_INDEXED) return SLAB_OK;
    t->addresses = slab_calloc(t->tiling.count, sizeof *t->addresses);
    if (!t->addresses) return slab_fail_memory(err);
    return t->level ? consult_shard_index(t, err) : consult_table(t, err);
}

static slab_status start_tier(slab_part_read *site, const slab_box_selection *patch, int level,
                              const int64_t *cell, slab_chunk_location shard, slab_error *err)
{
    const slab_part *part = site->part;
    tier *t = slab_malloc(sizeof *t);
    if (!t) return slab_fail_memory(err);
    t->site = site;
    t->level = level;
    t->addresses = NULL;
    t->shard = shard;
    if (shard.handle) slab_open_object_retain(shard.handle);
    for (int axis = 0; axis < patch->rank; axis++)
        t->extent[axis] = axis < site->added ? 1 : part->extent[axis - site->added];
    if (cell) memcpy(t->cell, cell, (size_t)part->layout->rank * sizeof *cell);

    slab_grid grid = {box_at, t, level ? NULL : t->extent};
    slab_status rc = slab_tiling_init(&t->tiling, patch, grid, err);
    if (rc == SLAB_OK) rc = look_up_addresses(t, err);
    if (rc == SLAB_OK) {
        t->per_task = boxes_per_task(t);
        size_t tasks = (t->tiling.count + t->per_task - 1) / t->per_task;
        return slab_fan_out(tasks, visit_boxes, t, tier_free, err);
    }
    if (shard.handle && slab_open_object_absent(shard.handle, &rc, err)) {
        rc = slab_note_absent(site, cell, err);
        if (rc == SLAB_OK) rc = store_fill(site, patch, part->layout->fill, err);
    }
    tier_free(t);
    return slab_read_add_context(site, shard.handle, cell, rc, err);
}

slab_status slab_part_read_run(slab_part_read *site, const slab_box_selection *patch,
                               slab_error *err)
{
    SLAB_TRY(slab_read_add_context(site, NULL, NULL, slab_metadata_check(site, err), err));
    return start_tier(site, patch, 0, NULL, (slab_chunk_location){0}, err);
}
