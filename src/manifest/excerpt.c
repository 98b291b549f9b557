#include "manifest/excerpt.h"

#include "base/checked.h"
#include "base/mem.h"
#include "manifest/part_grid.h"
#include "manifest/serial/pages.h"
#include "store/url.h"

#include <inttypes.h>

/* The cells of one part that a window touches. */
typedef struct cell_box {
    int rank;
    int64_t grid[SLAB_MAX_RANK];
    int64_t first[SLAB_MAX_RANK];
    int64_t last[SLAB_MAX_RANK];
} cell_box;

/* The stored positions from `*from` up to `*to` hold all that the window shows along an axis. */
static void stored_range(const slab_var *var, const slab_part *part, int stored, int64_t *from,
                         int64_t *to)
{
    slab_part_axis shown = slab_part_axis_of(var, part, stored);
    int axis = shown.shown_as;
    int64_t first = 0, last = 0;
    if (axis >= 0) {
        first = SLAB_MAX(var->window[axis] - part->start[axis], 0);
        last = SLAB_MIN(var->window[var->rank + axis] - part->start[axis], part->size[axis]) - 1;
    }
    *from = INT64_MAX;
    *to = 0;
    for (int64_t i = first; i <= last; i += shown.list ? 1 : SLAB_MAX(last - first, 1)) {
        int64_t at = slab_part_position(&shown, i);
        if (at == SLAB_NO_POSITION) continue;
        *from = SLAB_MIN(*from, at);
        *to = SLAB_MAX(*to, at + 1);
    }
}

/* False if the window touches no stored element. */
static bool box_of(const slab_var *var, const slab_part *part, cell_box *box)
{
    const slab_layout *layout = part->layout;
    box->rank = layout->rank;
    for (int axis = 0; axis < var->rank; axis++) {
        if (SLAB_MAX(var->window[axis], part->start[axis]) >=
            SLAB_MIN(var->window[var->rank + axis], part->start[axis] + part->size[axis]))
            return false;
    }
    for (int stored = 0; stored < layout->rank; stored++) {
        int64_t from, to;
        stored_range(var, part, stored, &from, &to);
        to = SLAB_MIN(to, part->extent[stored]);
        if (from >= to) return false;
        box->grid[stored] = slab_layout_cells(layout, stored, part->extent[stored]);
        box->first[stored] = slab_layout_cell_at(layout, stored, from).index;
        box->last[stored] = slab_layout_cell_at(layout, stored, to - 1).index;
    }
    return true;
}

static uint64_t cell_number(const cell_box *box, const int64_t *at)
{
    uint64_t number = 0;
    for (int axis = 0; axis < box->rank; axis++) number = number * box->grid[axis] + at[axis];
    return number;
}

/* The first cell of the box at or after `cell`, which is not past the box's last. */
static uint64_t next_in_box(const cell_box *box, uint64_t cell)
{
    int64_t at[SLAB_MAX_RANK] = {0};
    for (int axis = box->rank - 1; axis >= 0; axis--) {
        uint64_t cells = SLAB_MAX(box->grid[axis], 1);
        at[axis] = (int64_t)(cell % cells);
        cell /= cells;
    }
    int axis = 0;
    while (axis < box->rank && at[axis] >= box->first[axis] && at[axis] <= box->last[axis]) axis++;
    if (axis < box->rank && at[axis] > box->last[axis]) {
        /* Carry into the nearest axis before that has room. */
        while (axis > 1 && at[axis - 1] == box->last[axis - 1]) axis--;
        if (axis > 0) at[axis - 1]++;
    }
    for (; axis < box->rank; axis++) at[axis] = box->first[axis];
    return cell_number(box, at);
}

/* The first entry from `low` on whose cell is at least `cell`. */
static size_t entry_from(const slab_map *map, size_t low, uint64_t cell)
{
    for (size_t high = map->entry_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (map->entries[middle].cell < cell)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static slab_status narrow_table(slab_map *map, const cell_box *box, slab_arena *arena,
                                slab_error *err)
{
    slab_subtable kept = {0};
    slab_status rc = SLAB_OK;
    uint64_t last = cell_number(box, box->last);
    for (size_t i = 0; rc == SLAB_OK && i < map->entry_count && map->entries[i].cell <= last;) {
        uint64_t next = next_in_box(box, map->entries[i].cell);
        if (next == map->entries[i].cell)
            rc = slab_subtable_add(&kept, map, map->entries[i++], err);
        else
            i = entry_from(map, i + 1, next);
    }
    if (rc == SLAB_OK) rc = slab_subtable_map(&kept, arena, map, err);
    slab_subtable_release(&kept);
    return rc;
}

/* The bytes in a row of a part that is one plain chunk in the blob, as inline coordinates are, and
 * whose first axis is shown plainly. Zero for any other part. */
static int64_t inline_row_size(const slab_var *var, const slab_part *part)
{
    const slab_layout *layout = part->layout;
    const slab_map *map = &part->map;
    if (map->kind != SLAB_MAP_TABLE || map->entry_count != 1 || map->entries->cell != 0 ||
        map->entries->target != SLAB_IN_BLOB || layout->chain.count || layout->shard_count ||
        layout->edges || layout->order || layout->strings || layout->rank == 0 || part->axes ||
        memcmp(layout->cell, part->extent, layout->rank * sizeof(int64_t)) != 0 ||
        part->size[var->rank - layout->rank] > layout->cell[0])
        return 0;
    int64_t size;
    bool whole = slab_product(layout->cell, layout->rank, layout->type.size, &size) &&
                 (uint64_t)size == map->entries->length;
    return whole ? size / layout->cell[0] : 0;
}

/* Such a part grows with the number of files, so it is cut down to the window's rows. */
static slab_status crop_inline(const slab_var *var, slab_part *part, int64_t row_size,
                               slab_arena *arena, slab_error *err)
{
    int axis = var->rank - part->layout->rank;
    int64_t from = SLAB_MAX(var->window[axis], part->start[axis]);
    int64_t rows =
        SLAB_MIN(var->window[var->rank + axis], part->start[axis] + part->size[axis]) - from;
    int64_t *start = slab_arena_dup(arena, part->start, var->rank * sizeof *start);
    int64_t *size = slab_arena_dup(arena, part->size, var->rank * sizeof *size);
    slab_layout *layout = slab_arena_dup(arena, part->layout, sizeof *layout);
    int64_t *shape = slab_arena_dup(arena, part->extent, part->layout->rank * sizeof *shape);
    slab_entry *entry = slab_arena_alloc(arena, 1, sizeof *entry);
    if (!start || !size || !layout || !shape || !entry) return slab_fail_memory(err);
    shape[0] = rows;
    layout->cell = shape;
    *entry = (slab_entry){.length = rows * row_size, .target = SLAB_IN_BLOB};
    uint64_t offset = part->map.entries->offset + (from - part->start[axis]) * row_size;
    part->map = (slab_map){.entries = entry,
                           .entry_count = 1,
                           .blob = part->map.blob + offset,
                           .blob_size = entry->length};
    part->layout = layout;
    part->extent = shape;
    start[axis] = from;
    size[axis] = rows;
    part->start = start;
    part->size = size;
    return SLAB_OK;
}

static slab_status narrow(const slab_var *var, slab_part *part, slab_arena *arena, slab_error *err)
{
    cell_box box = {0};
    if (part->layout->unreadable || !box_of(var, part, &box)) {
        part->map = (slab_map){.kind = SLAB_MAP_TABLE};
        return SLAB_OK;
    }
    int64_t row_size = inline_row_size(var, part);
    if (row_size) return crop_inline(var, part, row_size, arena, err);
    if (part->map.kind == SLAB_MAP_TABLE) return narrow_table(&part->map, &box, arena, err);
    if (part->map.kind != SLAB_MAP_INDEXED) return SLAB_OK;
    return slab_pages_narrow(&part->map, cell_number(&box, box.first), cell_number(&box, box.last),
                             err);
}

static slab_status keep_query(slab_manifest *to, const slab_manifest *from,
                              const slab_source *source, slab_error *err)
{
    return source ? slab_url_secrets_inherit(&to->queries, &from->queries, source->url, err)
                  : SLAB_OK;
}

/* Appends the parts in the window's slots, each from the first slot that it has there. */
static void collect_parts(const slab_var *var, int axis, slab_span *slots, slab_buf *parts)
{
    if (axis < var->rank) {
        for (int64_t at = var->window[axis]; at < var->window[var->rank + axis];
             at = slots[axis].start + slots[axis].length) {
            slots[axis] = slab_var_span_at(var, axis, at);
            collect_parts(var, axis + 1, slots, parts);
        }
        return;
    }
    const slab_part *part = slab_var_part(var, slots);
    for (axis = 0; part && axis < var->rank; axis++) {
        if (slots[axis].start > SLAB_MAX(part->start[axis], var->window[axis])) return;
    }
    if (part) slab_buf_add(parts, part, sizeof *part);
}

static slab_status keep_parts(slab_var *var, slab_arena *arena, slab_part **out, slab_error *err)
{
    slab_span slots[SLAB_MAX_RANK] = {{0}};
    slab_buf parts = {0};
    collect_parts(var, 0, slots, &parts);
    if (parts.size == 0) slab_buf_add(&parts, var->parts, sizeof *var->parts);
    var->parts = *out = parts.failed ? NULL : slab_arena_dup(arena, parts.data, parts.size);
    var->part_count = parts.size / sizeof *var->parts;
    var->grid = NULL;
    slab_buf_release(&parts);
    return *out ? SLAB_OK : slab_fail_memory(err);
}

static slab_status fill(slab_manifest *to, const slab_manifest *from, slab_var var,
                        const int64_t *start, const int64_t *stop, slab_error *err)
{
    /* Not slab_manifest_keep, which would take on the queries of every file. */
    SLAB_TRY(slab_grow((void *)&to->kept, &to->kept_capacity, 1, sizeof(slab_manifest *), err));
    to->kept[to->kept_count++] = slab_manifest_retain(from);
    to->opened_at = from->opened_at;

    int64_t *window = slab_arena_alloc(&to->arena, 2 * (size_t)var.rank, sizeof *window);
    if (!window) return slab_fail_memory(err);
    if (var.rank) {
        memcpy(window, start, var.rank * sizeof *window);
        memcpy(window + var.rank, stop, var.rank * sizeof *window);
    }
    var.window = window;
    var.attrs = (slab_attrs){0};
    slab_part *parts;
    SLAB_TRY(keep_parts(&var, &to->arena, &parts, err));
    for (slab_part *part = parts; part < parts + var.part_count; part++) {
        SLAB_TRY(narrow(&var, part, &to->arena, err));
        SLAB_TRY(keep_query(to, from, part->source, err));
        SLAB_TRY(keep_query(to, from, part->map.index_source, err));
        for (size_t i = 0; from->queries.count && i < part->map.target_count; i++)
            SLAB_TRY(keep_query(to, from, &part->map.targets[i], err));
    }
    to->source = parts->source->url;

    for (const char *slash = strchr(var.name, '/'); slash; slash = strchr(slash + 1, '/')) {
        slab_group group = {.name = slab_arena_dup(&to->arena, var.name, slash - var.name)};
        if (!group.name) return slab_fail_memory(err);
        SLAB_TRY(slab_manifest_add_group(to, &group, err));
    }
    SLAB_TRY(slab_manifest_add_var(to, &var, err));
    return slab_manifest_seal(to, err);
}

slab_status slab_manifest_excerpt(const slab_manifest *manifest, const slab_var *var,
                                  const int64_t *start, const int64_t *stop, slab_manifest **out,
                                  slab_error *err)
{
    *out = NULL;
    for (int axis = 0; axis < var->rank; axis++) {
        int64_t low = var->window ? var->window[axis] : 0;
        int64_t high = var->window ? var->window[var->rank + axis] : var->shape[axis];
        if (start[axis] < low || start[axis] > stop[axis] || stop[axis] > high)
            return slab_fail(err, SLAB_ERR_INDEX,
                             "array '%s': %" PRId64 ":%" PRId64 " is not within %" PRId64
                             ":%" PRId64 " on axis %d",
                             var->name, start[axis], stop[axis], low, high, axis);
    }
    slab_manifest *excerpt;
    SLAB_TRY(slab_manifest_new(manifest->format, "", &excerpt, err));
    slab_status rc = fill(excerpt, manifest, *var, start, stop, err);
    if (rc == SLAB_OK)
        *out = excerpt;
    else
        slab_manifest_release(excerpt);
    return rc;
}
