#include "hdf5_file.h"

#include "base/mem.h"
#include "format/hdf5/chunks.h"
#include "format/hdf5/hdf5.h"

static slab_status resolve_strings(slab_object *object, const slab_layout *layout,
                                   const uint8_t *ids, size_t size, hdf5_tally *tally,
                                   slab_error *err)
{
    size_t count = size / layout->heap_id_size;
    slab_arena arena = {0};
    slab_string *strings = slab_arena_alloc(&arena, count, sizeof *strings);
    slab_status rc = strings
                         ? slab_hdf5_heap_strings(object, layout, ids, count, &arena, strings, err)
                         : slab_fail_memory(err);
    for (size_t i = 0; rc == SLAB_OK && i < count; i++) tally->string_bytes += strings[i].size;
    slab_arena_release(&arena);
    return rc;
}

static slab_status parse_part(slab_object *object, const uint8_t *data, size_t size,
                              const slab_part *part, hdf5_tally *tally, slab_error *err)
{
    const slab_map *map = &part->map;
    const slab_entry *entries = map->entries;
    slab_entry *loaded = NULL, contiguous = {.offset = map->offset, .length = map->length};
    size_t count = map->entry_count;
    slab_status rc = SLAB_OK;
    if (map->kind == SLAB_MAP_STRIDED) {
        entries = &contiguous;
        count = 1;
    } else if (map->kind == SLAB_MAP_HDF5) {
        h5_file file;
        slab_h5_file_init(&file, object, size, err);
        rc = slab_h5_load_table(&file, part, &loaded, &count);
        slab_h5_file_release(&file);
        entries = loaded;
    }
    tally->chunks += count;
    bool plain_strings = part->layout->strings && part->layout->chain.count == 0;
    for (size_t i = 0; rc == SLAB_OK && plain_strings && i < count; i++) {
        const uint8_t *holder = entries[i].target == SLAB_IN_BLOB ? map->blob : data;
        rc = resolve_strings(object, part->layout, holder + entries[i].offset, entries[i].length,
                             tally, err);
    }
    slab_free(loaded);
    return rc;
}

slab_status hdf5_parse_all(const uint8_t *data, size_t size, size_t head_size, hdf5_tally *tally,
                           slab_error *err)
{
    static const slab_source source = {"/memory.h5", NULL};
    slab_format_request opening = {
        .source = &source, .head = data, .head_size = SLAB_MIN(head_size, size)};
    *tally = (hdf5_tally){0};
    slab_status rc = slab_object_from_memory(source.url, data, size, &opening.file, err);
    if (rc == SLAB_OK) rc = slab_manifest_new("", source.url, &opening.manifest, err);
    if (rc == SLAB_OK) rc = slab_hdf5_open(&opening, err);
    if (rc == SLAB_ERR_NOT_FOUND) rc = slab_fail(err, SLAB_ERR_FORMAT, "not an HDF5 file");
    if (rc == SLAB_OK) rc = slab_manifest_seal(opening.manifest, err);
    for (size_t i = 0; rc == SLAB_OK && i < opening.manifest->var_count; i++) {
        tally->variables++;
        rc = parse_part(opening.file, data, size, opening.manifest->vars[i].parts, tally, err);
    }
    slab_manifest_release(opening.manifest);
    slab_object_close(opening.file);
    return rc;
}
