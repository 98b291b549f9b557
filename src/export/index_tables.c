#include "export/index_tables.h"

#include "base/mem.h"
#include "base/parallel.h"
#include "export/inline_coords.h"

/* A table of no more entries is smaller than the description of its page. */
#define SMALL_TABLE 4

const slab_source slab_index_self = {"", NULL};

static bool has_table(const slab_part *part)
{
    if (part->layout->unreadable) return false;
    return slab_map_is_lazy(part->map.kind) ||
           (part->map.kind == SLAB_MAP_TABLE && !slab_part_is_inline(part));
}

static slab_hash key_of(const slab_part *part)
{
    const slab_map *map = &part->map;
    if (map->kind == SLAB_MAP_TABLE) {
        uintptr_t facts[] = {(uintptr_t)map->entries, map->entry_count, (uintptr_t)map->targets};
        return slab_hash_of(facts, sizeof facts);
    }
    const slab_source *holder = map->index_source ? map->index_source : part->source;
    slab_version version =
        holder->version ? slab_version_portable(holder->version) : (slab_version){0};
    slab_hash key = slab_hash_of(holder->url, strlen(holder->url));
    key = slab_hash_more(key, version.tag, strlen(version.tag));
    key = slab_hash_more(key, part->extent, (size_t)part->layout->rank * sizeof *part->extent);
    return slab_hash_more(key, map->loader_args, map->loader_args_size);
}

slab_status slab_index_tables_add(slab_index_tables *tables, const char *array,
                                  const slab_part *part, slab_error *err)
{
    if (!has_table(part)) return SLAB_OK;
    slab_hash key = key_of(part);
    if (slab_dict_get(&tables->places, &key, sizeof key, NULL)) return SLAB_OK;
    SLAB_TRY(slab_grow(&tables->items, &tables->capacity, tables->count + 1, sizeof *tables->items,
                       err));
    SLAB_TRY(slab_dict_put(&tables->places, &key, sizeof key, tables->count, err));
    tables->items[tables->count++] = (slab_index_table){.array = array, .part = *part};
    return SLAB_OK;
}

slab_status slab_index_load_table(const slab_engine *engine, const slab_io *io, const char *array,
                                  slab_part *part, slab_entry **loaded, slab_error *err)
{
    *loaded = NULL;
    if (!slab_map_is_lazy(part->map.kind)) return SLAB_OK;
    size_t count = 0;
    slab_status rc = engine->loaders->table(io, part, loaded, &count, err);
    if (rc != SLAB_OK) {
        *loaded = NULL;
        slab_error_prefix(err, "array '%s'", array);
        return rc;
    }
    part->map.kind = SLAB_MAP_TABLE;
    part->map.entries = *loaded;
    part->map.entry_count = count;
    return SLAB_OK;
}

/* Leaves the table either in pages or as a TABLE map. */
static slab_status load(void *arg, size_t index, slab_error *err)
{
    const slab_index_tables *tables = arg;
    slab_index_table *table = &tables->items[tables->stored + index];
    const slab_map *map = &table->part.map;
    SLAB_TRY(slab_index_load_table(tables->engine, &tables->io, table->array, &table->part,
                                   &table->loaded, err));
    if (map->entry_count <= SMALL_TABLE) return SLAB_OK;
    SLAB_TRY(slab_pages_encode(map, map->entries, map->entry_count, &table->paged, err));
    slab_free(table->loaded);
    table->loaded = NULL;
    return SLAB_OK;
}

static slab_status store(slab_index_tables *tables, slab_index_table *table, slab_error *err)
{
    slab_map *map = &table->part.map;
    slab_paged *paged = &table->paged;
    if (paged->pages.size) {
        slab_page *pages = (slab_page *)paged->pages.data;
        for (size_t i = 0; i < paged->pages.size / sizeof *pages; i++)
            pages[i].offset += tables->file->size;
        slab_buf_add(tables->file, paged->bytes.data, paged->bytes.size);
        slab_buf_release(&paged->bytes);
        *map = (slab_map){.kind = SLAB_MAP_INDEXED,
                          .targets = (slab_source *)paged->targets.data,
                          .target_count = paged->targets.size / sizeof(slab_source),
                          .blob = (uint8_t *)paged->blob.data,
                          .blob_size = paged->blob.size,
                          .loader_args = (uint8_t *)pages,
                          .loader_args_size = paged->pages.size,
                          .index_source = &slab_index_self};
        return slab_buf_status(tables->file, err);
    }
    slab_subtable used = {0};
    slab_status rc = SLAB_OK;
    for (size_t i = 0; i < map->entry_count && rc == SLAB_OK; i++)
        rc = slab_subtable_add(&used, map, map->entries[i], err);
    if (rc == SLAB_OK) rc = slab_subtable_map(&used, tables->arena, map, err);
    slab_subtable_release(&used);
    return rc;
}

slab_status slab_index_tables_store(slab_index_tables *tables, slab_error *err)
{
    bool slow = false;
    for (size_t i = tables->stored; i < tables->count; i++)
        slow |= slab_url_is_slow(tables->items[i].part.source->url);
    SLAB_TRY(slab_parallel_bounded(tables->engine->pool, tables->count - tables->stored,
                                   slab_parallel_width(slow), load, tables, err));
    for (; tables->stored < tables->count; tables->stored++)
        SLAB_TRY(store(tables, &tables->items[tables->stored], err));
    return SLAB_OK;
}

void slab_index_tables_apply(const slab_index_tables *tables, slab_part *part)
{
    if (!has_table(part)) return;
    slab_hash key = key_of(part);
    uint64_t place;
    if (slab_dict_get(&tables->places, &key, sizeof key, &place) && place < tables->stored)
        part->map = tables->items[place].part.map;
}

void slab_index_tables_release(slab_index_tables *tables)
{
    for (size_t i = 0; i < tables->count; i++) {
        slab_free(tables->items[i].loaded);
        slab_paged_release(&tables->items[i].paged);
    }
    slab_free(tables->items);
    slab_dict_release(&tables->places);
}
