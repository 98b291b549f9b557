#include "read/paged_table.h"

#include "base/mem.h"
#include "read/index_cache.h"

#include <stdlib.h>
#include <string.h>

typedef struct wanted_cell {
    int64_t page;
    uint64_t cell;
    size_t box;
} wanted_cell;

#define corrupt(err) slab_fail(err, SLAB_ERR_FORMAT, "its chunk table is corrupt")

static int by_page(const void *left, const void *right)
{
    const wanted_cell *a = left, *b = right;
    if (a->page != b->page) return a->page < b->page ? -1 : 1;
    return (a->cell > b->cell) - (a->cell < b->cell);
}

/* The bytes of a target or an inline chunk, or no `at` if they are not within `rest`. */
static slab_cursor bytes_of(const slab_entry *entry, slab_cursor rest)
{
    slab_cursor_take(&rest, entry->target == SLAB_IN_BLOB ? entry->offset : entry->target);
    slab_cursor found = {.at = rest.at};
    if (entry->target == SLAB_IN_BLOB) slab_cursor_take(&rest, entry->length);
    for (int text = 0; entry->target != SLAB_IN_BLOB && text < 2; text++)
        slab_cursor_take(&rest, strnlen((const char *)rest.at, slab_cursor_left(&rest)) + 1);
    found.end = rest.at;
    return rest.failed ? (slab_cursor){0} : found;
}

static slab_status copy_out(slab_cursor page, const wanted_cell *wanted, size_t count,
                            slab_entry *found, slab_buf *rest, slab_error *err)
{
    uint64_t entry_count = (uint32_t)slab_cursor_le(&page, 8);
    const slab_entry *entries =
        (const void *)slab_cursor_take(&page, entry_count * sizeof *entries);
    if (!entries) return corrupt(err);
    const slab_entry *before = NULL;
    uint32_t place = 0;
    for (size_t i = 0; i < count; i++) {
        const slab_entry *entry = slab_entries_find(entries, entry_count, wanted[i].cell);
        if (!entry) continue;
        bool held = entry->target == SLAB_IN_BLOB;
        if (held || !before || before->target != entry->target || before->skip != entry->skip) {
            slab_cursor bytes = bytes_of(entry, page);
            if (!bytes.at || rest->size >= UINT32_MAX) return corrupt(err);
            place = (uint32_t)rest->size;
            slab_buf_le(rest, held, 1);
            slab_buf_add(rest, bytes.at, slab_cursor_left(&bytes));
        }
        found[wanted[i].box] =
            (slab_entry){entry->cell, held ? 0 : entry->offset, entry->length, place, entry->skip};
        before = entry;
    }
    return slab_buf_status(rest, err);
}

static size_t list_cells(const slab_part_read *part_read, const slab_tiling *tiling,
                         wanted_cell *wanted)
{
    const slab_part *part = part_read->part;
    size_t count = 0;
    int64_t page = 0, cell[SLAB_MAX_RANK];
    for (size_t i = 0; i < tiling->count; i++) {
        slab_box_selection box;
        if (!slab_tiling_get(tiling, i, &box)) continue;
        uint64_t number = slab_read_cell_of(part_read, &box, cell);
        page = part_read->op->engine.loaders->page_of(part, cell, page);
        if (page >= 0) wanted[count++] = (wanted_cell){page, number, i};
    }
    qsort(wanted, count, sizeof *wanted, by_page);
    return count;
}

slab_status slab_paged_look_up(const slab_part_read *part_read, const slab_tiling *tiling,
                               slab_entry *found, slab_buf *rest, slab_error *err)
{
    wanted_cell *wanted = slab_calloc(tiling->count, sizeof *wanted);
    if (!wanted) return slab_fail_memory(err);
    for (size_t i = 0; i < tiling->count; i++) found[i].offset = UINT64_MAX;
    size_t count = list_cells(part_read, tiling, wanted);
    slab_status rc = SLAB_OK;
    for (size_t first = 0, end = 0; first < count && rc == SLAB_OK; first = end) {
        while (end < count && wanted[end].page == wanted[first].page) end++;
        slab_cached_index table;
        rc = slab_chunk_page_get(part_read, wanted[first].page, &table, err);
        if (rc == SLAB_OK)
            rc = copy_out(slab_cursor_over(table.data, table.size), wanted + first, end - first,
                          found, rest, err);
        slab_cached_index_release(&table);
    }
    slab_free(wanted);
    return rc;
}

slab_status slab_paged_open(slab_part_read *part_read, const slab_buf *rest,
                            const slab_entry *entry, slab_open_object **out, slab_error *err)
{
    const char *held = rest->data + entry->target, *target = held + 1;
    *out = NULL;
    if (*held) return slab_open_object_copy(part_read, target, entry->length, out, err);
    if (!*target) return corrupt(err);
    if (*target == SLAB_TARGET_REFUSED) return slab_fail(err, SLAB_ERR_DENIED, "%s", target + 1);
    char *url = *target == SLAB_TARGET_KEY
                    ? slab_sprintf("%s/%s", part_read->part->source->url, target + 1)
                    : slab_strdup(target + 1);
    slab_status rc =
        url ? slab_open_object_new(part_read, url, NULL, out, err) : slab_fail_memory(err);
    slab_free(url);
    SLAB_TRY(rc);
    return slab_object_check_origin((*out)->object, strchr(target, 0) + 1, entry->skip, err);
}
