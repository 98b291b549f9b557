/* From keys and columns to each array's table. Until the table is shared out, cells are numbered
 * through all the arrays, and `skip` holds the order of arrival, so that the last reference wins.
 */
#include "base/checked.h"
#include "base/mem.h"
#include "format/references/refs.h"

#include <inttypes.h>

typedef struct array {
    const char *name;
    slab_part *part;
    slab_layout *layout;
    int64_t *grid; /* cells along each axis */
    uint64_t first;
    uint64_t cells;
    const char *stray; /* a key that looks like a chunk's but does not fit */
} array;

typedef struct tables {
    slab_refs *refs;
    slab_manifest *manifest;
    array *arrays;
} tables;

static slab_status number_arrays(tables *t, slab_error *err)
{
    t->arrays = slab_arena_alloc(&t->refs->arena, t->manifest->var_count, sizeof *t->arrays);
    if (!t->arrays) return slab_fail_memory(err);
    uint64_t total = 0;
    for (size_t i = 0; i < t->manifest->var_count; i++) {
        const slab_var *var = &t->manifest->vars[i];
        array *a = &t->arrays[i];
        *a = (array){var->name, (slab_part *)var->parts, (slab_layout *)var->parts->layout,
                     .first = total, .cells = !var->parts->layout->unreadable};
        a->part->map = (slab_map){.kind = SLAB_MAP_TABLE};
        if (!(a->grid = slab_arena_alloc(&t->refs->arena, (size_t)var->rank, sizeof *a->grid)))
            return slab_fail_memory(err);
        for (int axis = 0; a->cells && axis < var->rank; axis++) {
            a->grid[axis] = slab_layout_cells(a->layout, axis, var->shape[axis]);
            a->cells *= (uint64_t)a->grid[axis];
        }
        if (!slab_add(total, a->cells, &total))
            return slab_fail(err, SLAB_ERR_FORMAT, "the arrays have more than 2^64 chunks in all");
    }
    return SLAB_OK;
}

/* The array whose folder holds `key`, and the rest of the key. */
static array *array_of(const tables *t, array *likely, const char *key, const char **rest)
{
    size_t size = likely ? strlen(likely->name) : 0;
    if (size && strncmp(key, likely->name, size) == 0 && key[size] == '/') {
        *rest = key + size + 1;
        return likely;
    }
    for (const char *end = key; end; end = strchr(end + 1, '/')) {
        uint64_t index;
        *rest = end == key ? key : end + 1;
        if (slab_dict_get(&t->manifest->var_names, key, (size_t)(end - key), &index))
            return &t->arrays[index];
    }
    return NULL;
}

typedef enum key_fit { KEY_FITS, KEY_OUTSIDE, KEY_MISSHAPEN } key_fit;

static key_fit read_key(const array *a, const char *key, uint64_t *cell)
{
    const slab_layout *layout = a->layout;
    bool prefixed = layout->keys == SLAB_KEYS_V3, inside = true;
    *cell = 0;
    if ((prefixed || layout->rank == 0) && *key++ != (prefixed ? 'c' : '0')) return KEY_MISSHAPEN;
    for (int axis = 0; axis < layout->rank; axis++) {
        if ((axis || prefixed) && *key++ != layout->separator) return KEY_MISSHAPEN;
        const char *start = key;
        int64_t position = 0;
        for (; *key >= '0' && *key <= '9'; key++)
            inside = inside && slab_mul(position, 10, &position) &&
                     slab_add(position, *key - '0', &position);
        if (key == start || (*start == '0' && key > start + 1)) return KEY_MISSHAPEN;
        inside = inside && position < a->grid[axis];
        *cell = *cell * (uint64_t)a->grid[axis] + (uint64_t)position;
    }
    return *key ? KEY_MISSHAPEN : inside ? KEY_FITS : KEY_OUTSIDE;
}

/* Numbers the entries by their keys, and drops those that name no chunk, as Zarr ignores them. */
static slab_status number_entries(tables *t, slab_error *err)
{
    slab_refs *refs = t->refs;
    slab_cursor log = slab_cursor_over(refs->key_log.data, refs->key_log.size);
    slab_buf *key = &refs->key;
    array *a = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < refs->count; i++) {
        if (i % 65536 == 0) SLAB_TRY(slab_check_cancel(err));
        slab_buf_truncate(key, slab_cursor_le(&log, 2));
        size_t added = slab_cursor_le(&log, 2);
        slab_buf_add(key, slab_cursor_take(&log, added), added);
        SLAB_TRY(slab_buf_status(key, err));
        const char *rest;
        if (!(a = array_of(t, a, key->data, &rest)) || !a->cells) continue;
        slab_entry entry = refs->entries[i];
        key_fit fit = read_key(a, rest, &entry.cell);
        if (fit == KEY_MISSHAPEN && !a->stray && !rest[strspn(rest, "0123456789./c")] &&
            !(a->stray = slab_arena_strdup(&refs->arena, key->data)))
            return slab_fail_memory(err);
        if (fit != KEY_FITS) continue;
        if (entry.target == SLAB_REF_MALFORMED)
            return slab_fail(err, SLAB_ERR_FORMAT,
                             "the reference %s is not text, valid base64, [url] or "
                             "[url, offset, length] with two whole numbers from 0",
                             key->data);
        entry.cell += a->first;
        entry.skip = (uint32_t)kept;
        refs->entries[kept++] = entry;
    }
    refs->count = kept;
    slab_buf_release(&refs->key_log);
    return SLAB_OK;
}

/* Leaves the entry's target malformed if the row is empty. */
static slab_status read_row(slab_refs *refs, const slab_reference_columns *columns, size_t row,
                            slab_entry *entry, slab_error *err)
{
    int64_t from = columns->raw_bounds ? columns->raw_bounds[row] : 0;
    int64_t to = columns->raw_bounds ? columns->raw_bounds[row + 1] : 0;
    bool valid = from >= 0 && to >= from;
    if (valid && to > from) {
        *entry = (slab_entry){0, refs->blob.size, (uint64_t)(to - from), SLAB_IN_BLOB, 0};
        slab_buf_add(&refs->blob, (const char *)columns->raw + from, (size_t)(to - from));
        return slab_buf_status(&refs->blob, err);
    }
    int32_t url = columns->url ? columns->url[row] : -1;
    if (valid && url < 0) return SLAB_OK;
    int64_t offset = valid ? columns->offset[row] : -1, length = valid ? columns->length[row] : -1;
    if (offset < 0 || length < 0 || length > INT64_MAX - offset ||
        (size_t)url >= columns->url_count)
        return slab_fail(err, SLAB_ERR_FORMAT, "reference %" PRIu64 " of %s has an invalid address",
                         columns->first + row, columns->array);
    entry->offset = (uint64_t)offset;
    entry->length = offset || length ? (uint64_t)length : SLAB_WHOLE_OBJECT;
    return slab_refs_target(refs, columns->urls[url], false, &entry->target, err);
}

static slab_status add_columns(tables *t, const slab_reference_columns *columns, slab_error *err)
{
    slab_refs *refs = t->refs;
    const slab_var *var = columns->array ? slab_manifest_find(t->manifest, columns->array) : NULL;
    if (!var)
        return slab_fail(err, SLAB_ERR_FORMAT, "there are references to \"%s\", which is no array",
                         columns->array ? columns->array : "");
    const array *a = &t->arrays[var - t->manifest->vars];
    /* The last file is padded past the last chunk. */
    size_t rows = SLAB_MIN(columns->count, a->cells - SLAB_MIN(a->cells, columns->first));
    for (size_t row = 0; row < rows; row++) {
        slab_entry entry = {.target = SLAB_REF_MALFORMED};
        SLAB_TRY(read_row(refs, columns, row, &entry, err));
        if (entry.target == SLAB_REF_MALFORMED) continue;
        SLAB_TRY(slab_refs_check_room(refs, 1, err));
        SLAB_TRY(slab_grow(&refs->entries, &refs->capacity, refs->count + 1, sizeof entry, err));
        entry.cell = a->first + columns->first + row;
        entry.skip = (uint32_t)refs->count;
        refs->entries[refs->count++] = entry;
    }
    return slab_check_cancel(err);
}

/* Resolves the targets of an array's entries, and counts them and its inline bytes. */
static slab_status survey(tables *t, array *a, const slab_entry *entries, size_t count,
                          slab_error *err)
{
    slab_map *map = &a->part->map;
    size_t user = (size_t)(a - t->arrays) + 1;
    for (const slab_entry *entry = entries; entry < entries + count; entry++) {
        if (entry->target == SLAB_IN_BLOB) {
            map->blob_size += entry->length;
            continue;
        }
        slab_ref_target *target = &t->refs->targets[entry->target];
        if (target->last_user == user) continue;
        SLAB_TRY(slab_check_cancel(err));
        SLAB_TRY(slab_refs_resolve(t->refs, target, err));
        if (target->problem) a->layout->unreadable = target->problem;
        target->last_user = user;
        target->place = (uint32_t)map->target_count++;
    }
    return SLAB_OK;
}

/* Gives the array its own targets and blob, so that it can be stored without the others. */
static slab_status give_table(tables *t, array *a, slab_entry *entries, size_t count,
                              slab_error *err)
{
    slab_arena *arena = &t->manifest->arena;
    slab_map *map = &a->part->map;
    SLAB_TRY(survey(t, a, entries, count, err));
    if (a->stray && !count) { /* fill values throughout would hide the mistake */
        a->layout->unreadable = slab_arena_sprintf(
            arena, "the key \"%s\" does not suit the array's dimensions and separator", a->stray);
        if (!a->layout->unreadable) return slab_fail_memory(err);
    }
    if (a->layout->unreadable) {
        *map = (slab_map){.kind = SLAB_MAP_TABLE};
        return SLAB_OK;
    }
    slab_source *targets = slab_arena_alloc(arena, map->target_count, sizeof *targets);
    uint8_t *blob = slab_arena_alloc(arena, map->blob_size, 1);
    if (!targets || !blob) return slab_fail_memory(err);
    size_t filled = 0;
    for (slab_entry *entry = entries; entry < entries + count; entry++) {
        entry->cell -= a->first;
        if (entry->target == SLAB_IN_BLOB) {
            if (entry->length)
                memcpy(blob + filled, t->refs->blob.data + entry->offset, entry->length);
            entry->offset = filled;
            filled += entry->length;
        } else {
            const slab_ref_target *target = &t->refs->targets[entry->target];
            targets[entry->target = target->place].url = target->url;
        }
    }
    map->entries = entries;
    map->entry_count = count;
    map->targets = targets;
    map->blob = blob;
    return SLAB_OK;
}

slab_status slab_refs_attach(slab_refs *refs, const slab_reference_columns *columns,
                             size_t column_count, slab_error *err)
{
    tables t = {refs, refs->request->manifest, NULL};
    SLAB_TRY(number_arrays(&t, err));
    SLAB_TRY(number_entries(&t, err));
    /* The caller's structs may be from a later version of the header, and so longer. */
    size_t stride = column_count ? columns->struct_size : sizeof *columns;
    if (stride < sizeof *columns || stride % _Alignof(slab_reference_columns))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "the columns' struct_size is not set");
    for (size_t i = 0; i < column_count; i++)
        SLAB_TRY(add_columns(&t, (const void *)((const char *)columns + i * stride), err));

    size_t count = slab_refs_sort(refs->entries, refs->count);
    slab_entry *entries = slab_realloc(refs->entries, count * sizeof *entries);
    if (!entries) return slab_fail_memory(err);
    refs->entries = NULL;
    if (!slab_arena_adopt(&t.manifest->arena, entries)) return slab_fail_memory(err);
    for (size_t i = 0, at = 0; i < t.manifest->var_count; i++) {
        array *a = &t.arrays[i];
        size_t start = at;
        while (at < count && entries[at].cell < a->first + a->cells) at++;
        SLAB_TRY(give_table(&t, a, entries + start, at - start, err));
    }
    return SLAB_OK;
}
