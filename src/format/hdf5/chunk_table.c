/* Chunk tables, and the recipes that let them be loaded long after the file was opened.
 *
 * A recipe is stored in pickles and index files. Little-endian, it holds: its version (1 byte),
 * the index's kind (1), raw_edges (1), the sizes of addresses (1) and lengths (1), chunk_k (2), the
 * base (8), the index's address (8), a chunk's size (8) and, for the indexes that number chunks by
 * the shape that the dataset may grow to, that shape (8 for each axis). */
#include "format/hdf5/chunks.h"
#include "format/hdf5/hdf5.h"

#include "base/mem.h"

#define RECIPE_VERSION 1
#define WHAT "chunk index"

static bool numbers_chunks(h5_index_kind kind)
{
    return kind == H5_INDEX_IMPLICIT || kind == H5_INDEX_FIXED_ARRAY ||
           kind == H5_INDEX_EXTENSIBLE_ARRAY;
}

static uint8_t *put(uint8_t *at, uint64_t value, size_t width)
{
    memcpy(at, &value, width);
    return at + width;
}

slab_status slab_h5_defer_table(h5_file *file, const h5_index *index, slab_arena *arena,
                                slab_part *part)
{
    uint8_t recipe[32 + 8 * SLAB_MAX_RANK];
    uint8_t *at = put(recipe, RECIPE_VERSION, 1);
    at = put(at, index->kind, 1);
    at = put(at, index->raw_edges, 1);
    at = put(at, file->geometry.address_size, 1);
    at = put(at, file->geometry.length_size, 1);
    at = put(at, file->geometry.chunk_k, 2);
    at = put(at, file->geometry.base, 8);
    at = put(at, index->address, 8);
    at = put(at, index->chunk_size, 8);
    for (int axis = 0; numbers_chunks(index->kind) && axis < part->layout->rank; axis++) {
        at = put(at, index->limit[axis], 8);
    }
    size_t size = (size_t)(at - recipe);
    part->map = (slab_map){.kind = SLAB_MAP_HDF5,
                           .loader_args = slab_arena_dup(arena, recipe, size),
                           .loader_args_size = size};
    return part->map.loader_args ? SLAB_OK : slab_fail_memory(file->err);
}

typedef struct table {
    h5_file *file;
    const slab_part *part;
    int rank;
    bool filtered;
    h5_index index;
    uint64_t grid[SLAB_MAX_RANK]; /* chunks that the extent reaches into */
    uint64_t cells;
    /* For indexes that number chunks: the grid that they count in, and its slowest axis. */
    uint64_t full_grid[SLAB_MAX_RANK];
    int slowest;
    uint64_t last_key[SLAB_MAX_RANK]; /* of a version 1 tree */
    bool has_last_key;
    slab_entry *entries;
    size_t count;
    size_t capacity;
} table;

static bool parse_recipe(table *t)
{
    const slab_layout *layout = t->part->layout;
    h5_geometry *geometry = &t->file->geometry;
    slab_cursor bytes = slab_cursor_over(t->part->map.loader_args, t->part->map.loader_args_size);
    if (h5_byte(&bytes) != RECIPE_VERSION) return false;
    t->index.kind = h5_byte(&bytes);
    t->index.raw_edges = h5_byte(&bytes);
    geometry->address_size = h5_byte(&bytes);
    geometry->length_size = h5_byte(&bytes);
    geometry->chunk_k = (uint16_t)slab_cursor_le(&bytes, 2);
    geometry->base = slab_cursor_le(&bytes, 8);
    t->index.address = slab_cursor_le(&bytes, 8);
    t->index.chunk_size = slab_cursor_le(&bytes, 8);

    t->cells = 1;
    for (int axis = 0; axis < t->rank; axis++) {
        uint64_t cell = (uint64_t)layout->cell[axis];
        t->grid[axis] = (uint64_t)slab_ceil_div(t->part->extent[axis], layout->cell[axis]);
        if (!slab_mul(t->cells, t->grid[axis], &t->cells)) return false;
        if (!numbers_chunks(t->index.kind)) continue;
        uint64_t limit = slab_cursor_le(&bytes, 8);
        if (limit == H5_UNDEFINED) t->slowest = axis;
        t->full_grid[axis] = limit / cell + (limit % cell != 0);
        if (t->full_grid[axis] < t->grid[axis]) return false;
    }
    return !bytes.failed && t->rank > 0 && t->index.chunk_size > 0 &&
           h5_valid_width(geometry->address_size) && h5_valid_width(geometry->length_size);
}

/* A chunk as its index records it. */
typedef struct stored_chunk {
    uint64_t address;
    uint64_t size;
    uint32_t mask;
    uint64_t position[SLAB_MAX_RANK]; /* in the grid */
} stored_chunk;

static slab_status too_many(const table *t)
{
    return slab_fail(t->file->err, SLAB_ERR_FORMAT, "more than the limit of %zu chunks",
                     H5_MAX_CHUNKS);
}

static slab_status add_chunk(table *t, const stored_chunk *chunk)
{
    h5_file *file = t->file;
    const slab_layout *layout = t->part->layout;
    uint64_t cell = 0;
    uint32_t mask = chunk->mask;
    for (int axis = 0; axis < t->rank; axis++) {
        uint64_t position = chunk->position[axis];
        if (position >= t->grid[axis]) return SLAB_OK; /* written ahead of the extent */
        cell = cell * t->grid[axis] + position;
        if (t->index.raw_edges &&
            position == (uint64_t)(t->part->extent[axis] / layout->cell[axis])) {
            mask = UINT32_MAX;
        }
    }
    SLAB_TRY(slab_h5_check_range(file, chunk->address, chunk->size, "chunk"));
    if (t->count == t->cells)
        return h5_damaged(file, WHAT, t->index.address, "lists a chunk twice");
    if (t->count == H5_MAX_CHUNKS) return too_many(t);
    if (t->count == t->capacity) {
        SLAB_TRY(slab_grow((void *)&t->entries, &t->capacity, t->count + 1, sizeof *t->entries,
                           file->err));
    }
    mask = h5_steps_skipped(layout->chain, mask);
    t->entries[t->count++] =
        (slab_entry){cell, file->geometry.base + chunk->address, chunk->size, 0, mask};
    return SLAB_OK;
}

/* These nodes have no checksum, so the order of their keys is what gives damage away. */
static slab_status visit_btree1_record(void *arg, slab_cursor record)
{
    table *t = arg;
    stored_chunk chunk;
    chunk.size = slab_cursor_le(&record, 4);
    chunk.mask = (uint32_t)slab_cursor_le(&record, 4);
    int order = !t->has_last_key;
    for (int axis = 0; axis < t->rank; axis++) {
        uint64_t start = slab_cursor_le(&record, 8), cell = (uint64_t)t->part->layout->cell[axis];
        if (start % cell) return h5_damaged(t->file, WHAT, t->index.address, "is off the grid");
        chunk.position[axis] = start / cell;
        if (order == 0) order = h5_order(start, t->last_key[axis]);
        t->last_key[axis] = start;
    }
    if (order <= 0) return h5_damaged(t->file, WHAT, t->index.address, "is out of order");
    t->has_last_key = true;
    h5_skip(&record, 8); /* the offset within an element */
    chunk.address = h5_address(t->file, &record);
    return add_chunk(t, &chunk);
}

/* Reads an element of the newer indexes. The width of its size is whatever the rest leaves. */
static slab_status parse_element(table *t, slab_cursor element, stored_chunk *chunk)
{
    chunk->address = h5_address(t->file, &element);
    chunk->size = t->index.chunk_size;
    chunk->mask = 0;
    size_t left = slab_cursor_left(&element);
    if (element.failed || (t->filtered ? left < 5 || left > 12 : left != 0)) {
        return h5_damaged(t->file, WHAT, t->index.address, "does not suit its dataset");
    }
    if (t->filtered) {
        chunk->size = slab_cursor_le(&element, (int)left - 4);
        chunk->mask = (uint32_t)slab_cursor_le(&element, 4);
    }
    return SLAB_OK;
}

static slab_status visit_btree2_record(void *arg, slab_cursor record)
{
    table *t = arg;
    stored_chunk chunk;
    uint64_t element_size = slab_cursor_left(&record) - 8 * (uint64_t)t->rank;
    SLAB_TRY(parse_element(t, h5_slice(&record, element_size), &chunk));
    for (int axis = 0; axis < t->rank; axis++) chunk.position[axis] = slab_cursor_le(&record, 8);
    return add_chunk(t, &chunk);
}

static slab_status visit_array_element(void *arg, uint64_t number, slab_cursor element)
{
    table *t = arg;
    stored_chunk chunk;
    SLAB_TRY(parse_element(t, element, &chunk));
    if (chunk.address == H5_UNDEFINED) return SLAB_OK;
    for (int axis = t->rank - 1; axis >= 0; axis--) {
        if (axis == t->slowest) continue;
        chunk.position[axis] = number % t->full_grid[axis];
        number /= t->full_grid[axis];
    }
    chunk.position[t->slowest] = number;
    return add_chunk(t, &chunk);
}

/* Every chunk that the dataset could ever have was laid out when it was made, end to end. */
static slab_status list_implicit(table *t)
{
    if (t->cells > H5_MAX_CHUNKS) return too_many(t);
    uint64_t total = t->index.chunk_size;
    for (int axis = 0; axis < t->rank; axis++) {
        if (!slab_mul(total, t->full_grid[axis], &total)) total = UINT64_MAX;
    }
    SLAB_TRY(slab_h5_check_range(t->file, t->index.address, total, "run of chunks"));
    stored_chunk chunk = {.size = t->index.chunk_size};
    for (uint64_t cell = 0; cell < t->cells; cell++) {
        uint64_t number = 0;
        for (int axis = 0; axis < t->rank; axis++) {
            number = number * t->full_grid[axis] + chunk.position[axis];
        }
        chunk.address = t->index.address + number * chunk.size;
        SLAB_TRY(slab_h5_charge(t->file, 8));
        SLAB_TRY(add_chunk(t, &chunk));
        for (int axis = t->rank - 1; axis >= 0 && ++chunk.position[axis] == t->grid[axis]; axis--) {
            chunk.position[axis] = 0;
        }
    }
    return SLAB_OK;
}

static slab_status list_chunks(table *t)
{
    h5_file *file = t->file;
    uint64_t address = t->index.address;
    size_t key_size = 16 + 8 * (size_t)t->rank;
    h5_tree_kind kind = t->filtered ? H5_TREE2_FILTERED_CHUNKS : H5_TREE2_CHUNKS;
    switch (t->index.kind) {
    case H5_INDEX_BTREE1:
        return slab_h5_btree1(file, address, H5_TREE1_CHUNKS, key_size, visit_btree1_record, t);
    case H5_INDEX_IMPLICIT: return list_implicit(t);
    case H5_INDEX_FIXED_ARRAY: return slab_h5_fixed_array(file, address, visit_array_element, t);
    case H5_INDEX_EXTENSIBLE_ARRAY:
        return slab_h5_extensible_array(file, address, visit_array_element, t);
    case H5_INDEX_BTREE2: return slab_h5_btree2(file, address, kind, visit_btree2_record, t);
    default: return h5_malformed(file, WHAT);
    }
}

static bool strictly_rising(const table *t)
{
    for (size_t i = 1; i < t->count; i++) {
        if (t->entries[i].cell <= t->entries[i - 1].cell) return false;
    }
    return true;
}

/* A radix sort, one byte of the cell's number at a time. */
static slab_status sort_entries(table *t)
{
    if (strictly_rising(t)) return SLAB_OK;
    slab_entry *spare = slab_malloc(t->count * sizeof *spare);
    if (!spare) return slab_fail_memory(t->file->err);
    slab_status rc = SLAB_OK;
    for (int shift = 0; shift <= h5_log2(t->cells) && rc == SLAB_OK; shift += 8) {
        size_t next[257] = {0};
        slab_entry *from = t->entries;
        for (size_t i = 0; i < t->count; i++) next[(from[i].cell >> shift & 0xff) + 1]++;
        for (int digit = 1; digit < 256; digit++) next[digit] += next[digit - 1];
        for (size_t i = 0; i < t->count; i++) spare[next[from[i].cell >> shift & 0xff]++] = from[i];
        t->entries = spare;
        spare = from;
        rc = slab_check_cancel(t->file->err);
    }
    slab_free(spare);
    if (rc != SLAB_OK || strictly_rising(t)) return rc;
    return h5_damaged(t->file, WHAT, t->index.address, "lists a chunk twice");
}

slab_status slab_h5_load_table(h5_file *file, const slab_part *part, slab_entry **entries,
                               size_t *count)
{
    table t = {.file = file,
               .part = part,
               .rank = part->layout->rank,
               .filtered = h5_filter_count(part->layout->chain) > 0};
    if (!parse_recipe(&t)) {
        return slab_fail(file->err, SLAB_ERR_FORMAT,
                         "the description of an HDF5 chunk index is damaged");
    }
    slab_status rc = t.cells ? list_chunks(&t) : SLAB_OK;
    if (rc == SLAB_OK) rc = sort_entries(&t);
    if (rc == SLAB_OK) {
        *entries = slab_realloc(t.entries, t.count * sizeof *t.entries);
        *count = t.count;
        if (*entries) return SLAB_OK;
        rc = slab_fail_memory(file->err);
    }
    slab_free(t.entries);
    return rc;
}

slab_status slab_hdf5_table(const slab_io *io, const slab_part *part, slab_entry **entries,
                            size_t *count, slab_error *err)
{
    const slab_source *source = part->source;
    slab_object *object;
    SLAB_TRY(slab_object_open(io, source->url, source->version, &object, err));
    slab_version version = source->version ? *source->version : (slab_version){0};
    slab_status rc = source->version ? SLAB_OK : slab_object_stat(object, &version, err);
    if (rc == SLAB_OK) {
        h5_file file;
        slab_h5_file_init(&file, object, version.size, err);
        rc = slab_h5_load_table(&file, part, entries, count);
        slab_h5_file_release(&file);
    }
    /* A file that is being rewritten may look damaged, or worse, sound. */
    if (rc == SLAB_OK || rc == SLAB_ERR_FORMAT) {
        slab_status unchanged = slab_object_unchanged(object, err);
        if (rc == SLAB_OK && unchanged != SLAB_OK) {
            slab_free(*entries);
            *entries = NULL;
        }
        if (unchanged != SLAB_OK) rc = unchanged;
    }
    slab_object_close(object);
    return rc;
}
