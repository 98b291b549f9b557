#include "manifest/serial/pages.h"

#include "base/checked.h"
#include "base/mem.h"
#include "manifest/serial/wire.h"

/* A page ends on reaching any of these, which bounds what an excerpt carries or loads in vain. */
#define PAGE_ENTRIES 4096
#define PAGE_TARGETS 16
#define PAGE_BLOB (4 * SLAB_KIB)

_Static_assert(sizeof(slab_page) == 40, "pages are stored as they are, so they have no padding");

slab_status slab_subtable_add(slab_subtable *table, const slab_map *from, slab_entry entry,
                              slab_error *err)
{
    if (entry.target == SLAB_IN_BLOB) {
        size_t offset = table->blob.size;
        if (entry.length) slab_buf_add(&table->blob, from->blob + entry.offset, entry.length);
        entry.offset = offset;
    } else if (from->target_count) {
        uint64_t number = table->renumbered.count;
        if (!slab_dict_get(&table->renumbered, &entry.target, sizeof entry.target, &number)) {
            SLAB_TRY(
                slab_dict_put(&table->renumbered, &entry.target, sizeof entry.target, number, err));
            slab_buf_add(&table->targets, &from->targets[entry.target], sizeof(slab_source));
        }
        entry.target = (uint32_t)number;
    } else {
        entry.target = 0;
    }
    slab_buf_add(&table->entries, &entry, sizeof entry);
    bool failed = table->entries.failed || table->targets.failed || table->blob.failed;
    return failed ? slab_fail_memory(err) : SLAB_OK;
}

slab_status slab_subtable_map(const slab_subtable *table, slab_arena *arena, slab_map *out,
                              slab_error *err)
{
    *out = (slab_map){
        .kind = SLAB_MAP_TABLE,
        .entries = slab_arena_dup(arena, table->entries.data, table->entries.size),
        .entry_count = table->entries.size / sizeof(slab_entry),
        .targets = slab_arena_dup(arena, table->targets.data, table->targets.size),
        .target_count = table->targets.size / sizeof(slab_source),
        .blob = slab_arena_dup(arena, table->blob.data, table->blob.size),
        .blob_size = table->blob.size,
    };
    return out->entries && out->targets && out->blob ? SLAB_OK : slab_fail_memory(err);
}

void slab_subtable_release(slab_subtable *table)
{
    slab_buf_release(&table->entries);
    slab_buf_release(&table->targets);
    slab_buf_release(&table->blob);
    slab_dict_release(&table->renumbered);
}

static slab_status add_page(const slab_subtable *table, slab_paged *out, slab_error *err)
{
    const slab_entry *entries = (const slab_entry *)table->entries.data;
    size_t count = table->entries.size / sizeof *entries;
    slab_page page = {.first_cell = entries[0].cell,
                      .offset = out->bytes.size,
                      .blob_start = out->blob.size,
                      .target_start = (uint32_t)(out->targets.size / sizeof(slab_source))};
    slab_put_number(&out->bytes, count);
    slab_put_entries(&out->bytes, entries, count);
    SLAB_TRY(slab_buf_status(&out->bytes, err));
    page.size = (uint32_t)(out->bytes.size - page.offset);
    page.checksum = slab_hash_of(out->bytes.data + page.offset, page.size).low;
    slab_buf_add(&out->pages, &page, sizeof page);
    if (table->targets.size) slab_buf_add(&out->targets, table->targets.data, table->targets.size);
    if (table->blob.size) slab_buf_add(&out->blob, table->blob.data, table->blob.size);
    bool failed = out->pages.failed || out->targets.failed || out->blob.failed;
    return failed ? slab_fail_memory(err) : SLAB_OK;
}

slab_status slab_pages_encode(const slab_map *map, const slab_entry *entries, size_t count,
                              slab_paged *out, slab_error *err)
{
    slab_subtable page = {0};
    slab_status rc = SLAB_OK;
    for (size_t i = 0; i < count && rc == SLAB_OK; i++) {
        rc = slab_subtable_add(&page, map, entries[i], err);
        if (rc == SLAB_OK &&
            (i + 1 == count || page.entries.size == PAGE_ENTRIES * sizeof(slab_entry) ||
             page.renumbered.count == PAGE_TARGETS || page.blob.size >= PAGE_BLOB)) {
            rc = add_page(&page, out, err);
            slab_subtable_release(&page);
        }
    }
    slab_subtable_release(&page);
    return rc;
}

void slab_paged_release(slab_paged *paged)
{
    slab_buf_release(&paged->bytes);
    slab_buf_release(&paged->pages);
    slab_buf_release(&paged->targets);
    slab_buf_release(&paged->blob);
}

bool slab_pages_span(const slab_map *map, uint64_t *offset, uint64_t *size)
{
    if (map->loader_args_size == 0 || map->loader_args_size % sizeof(slab_page)) return false;
    *offset = slab_page_at(map, 0).offset;
    *size = 0;
    for (size_t i = 0; i < slab_page_count(map); i++) {
        slab_page page = slab_page_at(map, i);
        if (page.offset != *offset + *size) return false;
        *size += page.size;
    }
    return *offset <= INT64_MAX;
}

static slab_status malformed(slab_error *err)
{
    return slab_fail(err, SLAB_ERR_FORMAT, "a chunk table in the index file is malformed");
}

static slab_status decode_page(const slab_map *map, slab_page page, const uint8_t *bytes,
                               slab_buf *table, slab_error *err)
{
    if (slab_hash_of(bytes, page.size).low != page.checksum)
        return slab_fail(err, SLAB_ERR_FORMAT,
                         "a chunk table fails its checksum: the index file is damaged, or has "
                         "changed since it was opened");
    slab_wire wire = {.in = slab_cursor_over(bytes, page.size)};
    size_t count = slab_get_count(&wire, SLAB_LEAST_ENTRY_BYTES), before = table->size;
    slab_entry *entries = slab_buf_extend(table, count * sizeof *entries);
    SLAB_TRY(slab_buf_status(table, err));
    slab_get_entries(&wire, entries, count);
    if (wire.in.failed) return malformed(err);
    slab_page first = slab_page_at(map, 0);
    for (slab_entry *entry = entries; entry < entries + count; entry++) {
        if (entry->target == SLAB_IN_BLOB)
            entry->offset += page.blob_start - first.blob_start;
        else
            entry->target += page.target_start - first.target_start;
        if (!slab_entry_valid(map, entry) ||
            ((before || entry > entries) && entry->cell <= entry[-1].cell))
            return malformed(err);
    }
    return SLAB_OK;
}

slab_status slab_pages_decode(const slab_map *map, const uint8_t *bytes, slab_entry **entries,
                              size_t *count, slab_error *err)
{
    slab_buf table = {0};
    slab_status rc = SLAB_OK;
    for (size_t i = 0; i < slab_page_count(map) && rc == SLAB_OK; i++) {
        slab_page page = slab_page_at(map, i);
        rc = decode_page(map, page, bytes, &table, err);
        bytes += page.size;
    }
    /* The budget is charged for the entries alone, so the buffer's slack is given back. */
    if (rc == SLAB_OK && !(*entries = slab_realloc(table.data, table.size)))
        rc = slab_fail_memory(err);
    *count = table.size / sizeof(slab_entry);
    if (rc != SLAB_OK) slab_buf_release(&table);
    return rc;
}

/* The last page that starts at or before `cell`, else the first. */
static size_t page_of(const slab_map *map, uint64_t cell)
{
    size_t low = 0, high = slab_page_count(map);
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (slab_page_at(map, middle).first_cell <= cell)
            low = middle;
        else
            high = middle;
    }
    return low;
}

slab_status slab_pages_narrow(slab_map *map, uint64_t first, uint64_t last, slab_error *err)
{
    if (slab_page_count(map) == 0) return malformed(err);
    size_t from = page_of(map, first), to = page_of(map, last) + 1;
    slab_page origin = slab_page_at(map, 0), start = slab_page_at(map, from);
    uint64_t target_from = start.target_start - origin.target_start, target_to = map->target_count;
    uint64_t blob_from = start.blob_start - origin.blob_start, blob_to = map->blob_size;
    if (to < slab_page_count(map)) {
        target_to = slab_page_at(map, to).target_start - origin.target_start;
        blob_to = slab_page_at(map, to).blob_start - origin.blob_start;
    }
    if (from >= to || target_from > target_to || target_to > map->target_count ||
        blob_from > blob_to || blob_to > map->blob_size)
        return malformed(err);
    map->loader_args += from * sizeof(slab_page);
    map->loader_args_size = (to - from) * sizeof(slab_page);
    if (target_from) map->targets += target_from;
    map->target_count = target_to - target_from;
    if (blob_from) map->blob += blob_from;
    map->blob_size = blob_to - blob_from;
    return SLAB_OK;
}
