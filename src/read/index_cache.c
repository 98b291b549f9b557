#include "read/index_cache.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/system.h"
#include "codec/blosc_decode.h"
#include "codec/shard.h"
#include "read/explain.h"
#include "read/revalidate.h"

#include <inttypes.h>

typedef struct load_ctx {
    const slab_part_read *part_read;
    slab_hash key;
    slab_chunk_location *location; /* NULL if the key covers the version */
    uint64_t memory;               /* that the table takes, as far as is known beforehand */
    slab_status (*load)(const struct load_ctx *ctx, slab_cached_index *table, slab_error *err);
    const slab_shard_index *index;
    uint64_t amount; /* inner chunks of a shard, or decoded bytes of a chunk */
} load_ctx;

void slab_cached_index_release(slab_cached_index *table)
{
    slab_cache_release(table->engine->cache, &table->ref);
    slab_free(table->own);
    slab_spill_release(table->spill);
    if (table->reserved) slab_budget_release(table->engine->budget, table->reserved);
    *table = (slab_cached_index){.engine = table->engine};
}

/* Ends with a hit, a claim, or leave to load without one. */
static slab_status find(const load_ctx *ctx, slab_revalidator *revalidator,
                        slab_cached_index *table, slab_error *err)
{
    const slab_engine *engine = table->engine;
    slab_cache_key unit = {.key = ctx->key, .class = SLAB_CACHE_INDEX};
    slab_cache_ref *ref = &table->ref;
    for (bool claim = false;; claim = !claim) {
        if (claim) {
            SLAB_TRY(slab_budget_reserve(engine->budget, ctx->memory, err));
            table->reserved = ctx->memory;
        }
        if (!revalidator->usable && claim) return SLAB_OK;
        if (!revalidator->usable) continue;
        if (ctx->location)
            slab_revalidator_find(revalidator, &unit, claim, NULL, ref);
        else if (claim)
            slab_cache_claim(engine->cache, &unit, NULL, ref);
        else
            slab_cache_peek(engine->cache, &unit, ref);
        if (ref->outcome == SLAB_CACHE_HIT || (claim && ref->outcome != SLAB_CACHE_BUSY))
            return SLAB_OK;
        if (ref->outcome != SLAB_CACHE_BUSY) continue;
        slab_cached_index_release(table);
        SLAB_TRY(ctx->location ? slab_revalidator_refresh(revalidator, &unit, err)
                               : slab_cache_wait(engine->cache, &unit, err));
    }
}

static slab_status get(const load_ctx *ctx, slab_cached_index *table, slab_error *err)
{
    slab_revalidator revalidator = {.usable = true};
    if (ctx->location) slab_revalidator_init(&revalidator, ctx->location->opened);
    SLAB_TRY(find(ctx, &revalidator, table, err));
    if (table->ref.outcome == SLAB_CACHE_HIT) {
        table->data = table->ref.data;
        table->size = table->ref.size;
        return ctx->location ? slab_chunk_location_measure(ctx->location, true, err) : SLAB_OK;
    }
    SLAB_TRY(ctx->load(ctx, table, err));
    table->data = table->own;
    if (ctx->location) SLAB_TRY(slab_revalidator_fetched(&revalidator, err));
    if (table->ref.outcome != SLAB_CACHE_CLAIMED || table->size == 0) return SLAB_OK;
    slab_cache *cache = table->engine->cache;
    uint8_t *storage = slab_cache_fill(cache, &table->ref, table->size);
    if (storage) memcpy(storage, table->own, table->size);
    slab_cache_publish(cache, &table->ref, storage ? storage : table->own, table->size,
                       &revalidator.stamp);
    return SLAB_OK;
}

/* The file of a table begins with its count of entries. */
#define PAGE_ENTRIES 256

static slab_status open_spilled(slab_cached_index *table, slab_error *err)
{
    slab_free(table->own);
    table->size = 0;
    table->page_start = UINT64_MAX;
    if (!(table->own = slab_calloc(PAGE_ENTRIES, sizeof(slab_entry)))) return slab_fail_memory(err);
    return slab_spill_read(table->spill, 0, &table->count, sizeof table->count, err);
}

static slab_status spill_if_large(const load_ctx *ctx, slab_cached_index *table, slab_error *err)
{
    uint64_t count = table->size / sizeof(slab_entry);
    if (table->size <= slab_budget_limit(slab_budget_root(table->engine->budget)) / 4)
        return SLAB_OK;
    slab_spill *spill = slab_spill_new(table->size);
    if (!spill || !slab_spill_write(spill, 0, &count, sizeof count) ||
        !slab_spill_write(spill, sizeof count, table->own, table->size)) {
        slab_spill_release(spill);
        return SLAB_OK;
    }
    slab_spills_add(slab_cache_spills(table->engine->cache), ctx->key, table->spill = spill);
    return open_spilled(table, err);
}

static slab_status load_page(slab_cached_index *table, uint64_t start, slab_error *err)
{
    if (start == table->page_start) return SLAB_OK;
    table->page_start = start;
    table->size = SLAB_MIN(table->count - start, PAGE_ENTRIES) * sizeof(slab_entry);
    return slab_spill_read(table->spill, sizeof table->count + start * sizeof(slab_entry),
                           table->own, table->size, err);
}

slab_status slab_chunk_table_find(slab_cached_index *table, uint64_t cell, const slab_entry **out,
                                  slab_error *err)
{
    const slab_entry *entries = table->data;
    /* No entry is further on than its cell, and in a full table each is just there. */
    uint64_t low = 0, high = table->spill ? SLAB_MIN(cell, table->count - 1) / PAGE_ENTRIES + 1 : 0;
    for (uint64_t page = high - 1; low < high; page = low + (high - low) / 2) {
        SLAB_TRY(load_page(table, page * PAGE_ENTRIES, err));
        if (cell < entries->cell)
            high = page;
        else if (cell > entries[table->size / sizeof *entries - 1].cell)
            low = page + 1;
        else
            break;
    }
    *out = slab_entries_find(entries, table->size / sizeof *entries, cell);
    return SLAB_OK;
}

static slab_status load_chunk_table(const load_ctx *ctx, slab_cached_index *table, slab_error *err)
{
    const slab_part_read *part_read = ctx->part_read;
    slab_entry *entries = NULL;
    size_t count = 0;
    if ((table->spill = slab_spills_find(slab_cache_spills(table->engine->cache), ctx->key)))
        return open_spilled(table, err);
    SLAB_TRY(table->engine->loaders->table(&part_read->request->io, part_read->part, &entries,
                                           &count, err));
    table->own = entries;
    table->size = count * sizeof *entries;
    for (size_t i = 0; i < count; i++) {
        if (!slab_entry_valid(&part_read->part->map, &entries[i]) ||
            (i && entries[i].cell <= entries[i - 1].cell))
            return slab_fail(err, SLAB_ERR_FORMAT, "its chunk table is corrupt");
    }
    return spill_if_large(ctx, table, err);
}

/* A remote object's identity may include its query. Opening it makes no request. */
static slab_status identify(const slab_part_read *part_read, const char *url, slab_hash *out,
                            slab_error *err)
{
    *out = slab_hash_of(url, strlen(url));
    if (slab_url_is_local(url)) return SLAB_OK;
    slab_object *object;
    SLAB_TRY(slab_object_open(&part_read->request->io, url, NULL, &object, err));
    *out = slab_object_identity(object);
    slab_object_close(object);
    return SLAB_OK;
}

slab_status slab_chunk_table_get(const slab_part_read *part_read, slab_cached_index *table,
                                 slab_error *err)
{
    const slab_part *part = part_read->part;
    const slab_map *map = &part->map;
    const slab_source *source = map->kind == SLAB_MAP_INDEXED ? map->index_source : part->source;
    slab_hash key;
    *table = (slab_cached_index){.engine = &part_read->op->engine};
    SLAB_TRY(identify(part_read, source->url, &key, err));
    key = slab_hash_more(key, map->loader_args, map->loader_args_size);
    /* Entries are numbered by the grid and checked against the map, so both are in the key. */
    uint64_t facts[] = {map->target_count, map->blob_size,
                        source->version ? source->version->size : 0};
    key = slab_hash_more(key, facts, sizeof facts);
    key = slab_hash_more(key, part->extent, (size_t)part->layout->rank * sizeof *part->extent);
    if (source->version && source->version->tag[0])
        key = slab_hash_more(key, source->version->tag, strlen(source->version->tag));
    else
        key = slab_hash_more(key, &part_read->request->manifest->opened_at, sizeof(double));
    return get(&(load_ctx){.part_read = part_read, .key = key, .load = load_chunk_table}, table,
               err);
}

static slab_status load_chunk_page(const load_ctx *ctx, slab_cached_index *table, slab_error *err)
{
    slab_buf page = {0};
    slab_status rc = table->engine->loaders->page(
        &ctx->part_read->request->io, ctx->part_read->part, (int64_t)ctx->amount, &page, err);
    table->own = page.data;
    table->size = page.size;
    return rc;
}

slab_status slab_chunk_page_get(const slab_part_read *part_read, int64_t page,
                                slab_cached_index *table, slab_error *err)
{
    const slab_part *part = part_read->part;
    load_ctx ctx = {.part_read = part_read, .load = load_chunk_page, .amount = (uint64_t)page};
    *table = (slab_cached_index){.engine = &part_read->op->engine};
    SLAB_TRY(identify(part_read, part->source->url, &ctx.key, err));
    /* A page never changes, and the map names it. */
    size_t lengths = (size_t)part->layout->rank * sizeof *part->extent;
    ctx.key = slab_hash_more(ctx.key, part->map.loader_args, part->map.loader_args_size);
    ctx.key = slab_hash_more(ctx.key, part->extent, lengths);
    ctx.key = slab_hash_more(ctx.key, part->layout->cell, lengths);
    ctx.key = slab_hash_more(ctx.key, &page, sizeof page);
    return get(&ctx, table, err);
}
static slab_status compare_metadata(const slab_part_read *part_read, slab_error *err)
{
    const slab_source *source = part_read->part->map.index_source;
    slab_object *object;
    slab_version now, then = *source->version;
    SLAB_TRY(slab_object_open(&part_read->request->io, source->url, NULL, &object, err));
    slab_status rc = slab_object_stat(object, &now, err);
    slab_object_close(object);
    if (rc != SLAB_OK) return rc;
    if (slab_version_matches(&then, &now)) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_CHANGED, "%s has changed since it was indexed", source->url);
}

/* The table is one byte, whose being cached says that the comparison passed. */
static slab_status load_comparison(const load_ctx *ctx, slab_cached_index *table, slab_error *err)
{
    SLAB_TRY(compare_metadata(ctx->part_read, err));
    table->size = 1;
    return (table->own = slab_calloc(1, 1)) ? SLAB_OK : slab_fail_memory(err);
}

slab_status slab_metadata_check(const slab_part_read *part_read, slab_error *err)
{
    const slab_source *source = part_read->part->map.index_source;
    if (part_read->part->map.kind != SLAB_MAP_KEYS || !source || !source->version) return SLAB_OK;
    if (slab_url_is_local(source->url)) return compare_metadata(part_read, err);
    slab_hash key = slab_hash_more(slab_hash_of(source->url, strlen(source->url)),
                                   &part_read->request->manifest->opened_at, sizeof(double));
    slab_cached_index table = {.engine = &part_read->op->engine};
    slab_status rc =
        get(&(load_ctx){.part_read = part_read, .key = key, .load = load_comparison}, &table, err);
    slab_cached_index_release(&table);
    return rc;
}

static slab_hash key_at(const slab_chunk_location *location, char kind, uint64_t amount)
{
    uint64_t facts[] = {(uint64_t)kind, location->offset, amount};
    return slab_hash_more(location->opened->name, facts, sizeof facts);
}

static slab_status load_shard_index(const load_ctx *ctx, slab_cached_index *table, slab_error *err)
{
    slab_chunk_location *location = ctx->location;
    slab_object *object = location->opened->object;
    size_t size = ctx->memory, got = 0;
    if (!(table->own = slab_malloc(size))) return slab_fail_memory(err);
    SLAB_TRY(slab_chunk_location_measure(location, false, err));
    if (ctx->index->at_start) {
        SLAB_TRY(slab_chunk_location_head(location, size, table->own, &got, err));
    } else if (location->length == SLAB_WHOLE_OBJECT) {
        SLAB_TRY(slab_object_read_tail(object, size, table->own, &got, err));
        SLAB_TRY(slab_chunk_location_measure(location, true, err));
    } else if (location->length >= size) {
        SLAB_TRY(slab_object_read(object, location->offset + location->length - size, got = size,
                                  table->own, err));
    }
    if (got < size)
        return slab_fail(err, SLAB_ERR_FORMAT,
                         "the shard is truncated: its %" PRIu64 " bytes cannot hold its index",
                         location->length);
    table->size = ctx->amount * 2 * sizeof(uint64_t);
    return slab_shard_index_decode(ctx->index, ctx->amount, table->own, err);
}

slab_status slab_shard_index_get(slab_chunk_location *location, const slab_shard_index *index,
                                 uint64_t count, slab_cached_index *table, slab_error *err)
{
    const slab_part_read *part_read = location->opened->part_read;
    *table = (slab_cached_index){.engine = &part_read->op->engine};
    if (count > SLAB_MAX_BYTES / 32)
        return slab_fail(err, SLAB_ERR_FORMAT, "the shard has too many inner chunks");
    uint64_t facts[] = {location->length, index->at_start, index->big_endian,
                        slab_chain_hash(index->chain).low};
    load_ctx ctx = {part_read,
                    slab_hash_more(key_at(location, 's', count), facts, sizeof facts),
                    location,
                    slab_shard_index_size(index, count),
                    load_shard_index,
                    index,
                    count};
    slab_explain_add(location->opened, 1, ctx.memory, 0, 0);
    return get(&ctx, table, err);
}

/* Enough for the table unless the blocks are smaller than Blosc ever makes them by itself. */
static size_t first_guess(uint64_t size)
{
    return SLAB_BLOCKS_HEADER + 4 * (SLAB_MIN(size, INT32_MAX) / (32 * SLAB_KIB) + 2);
}

static slab_status read_block_head(const load_ctx *ctx, slab_buf *head, slab_blocks *blocks,
                                   slab_error *err)
{
    slab_chunk_location *location = ctx->location;
    size_t guess = first_guess(ctx->amount), got;
    if (!slab_buf_extend(head, guess)) return slab_fail_memory(err);
    SLAB_TRY(slab_chunk_location_head(location, guess, head->data, &got, err));
    SLAB_TRY(
        slab_blocks_parse((uint8_t *)head->data, got, location->length, ctx->amount, blocks, err));
    if (blocks->raw || blocks->table_end <= got) return SLAB_OK;
    if (blocks->table_end * (uint64_t)3 > slab_budget_limit(ctx->part_read->op->engine.budget))
        return slab_fail(err, SLAB_ERR_BUDGET, "its block table needs a memory budget of %s",
                         slab_format_size(blocks->table_end * (uint64_t)3).text);
    if (!slab_buf_extend(head, blocks->table_end - got)) return slab_fail_memory(err);
    return slab_object_read(location->opened->object, location->offset + got,
                            blocks->table_end - got, head->data + got, err);
}

static slab_status load_block_table(const load_ctx *ctx, slab_cached_index *table, slab_error *err)
{
    slab_buf head = {0};
    slab_blocks blocks;
    slab_status rc = read_block_head(ctx, &head, &blocks, err);
    if (rc == SLAB_OK) {
        table->size = sizeof blocks + (blocks.raw ? 0 : blocks.count) * sizeof(slab_block_range);
        slab_blocks *kept = table->own = slab_malloc(table->size);
        if (kept) *kept = blocks;
        if (!kept)
            rc = slab_fail_memory(err);
        else if (!blocks.raw)
            rc =
                slab_blocks_locate(kept, (uint8_t *)head.data, (slab_block_range *)(kept + 1), err);
    }
    slab_buf_release(&head);
    return rc;
}

slab_status slab_block_table_get(slab_chunk_location *location, uint64_t size,
                                 slab_cached_index *table, slab_error *err)
{
    const slab_part_read *part_read = location->opened->part_read;
    *table = (slab_cached_index){.engine = &part_read->op->engine};
    load_ctx ctx = {part_read,
                    key_at(location, 'b', size),
                    location,
                    3 * first_guess(size),
                    load_block_table,
                    NULL,
                    size};
    SLAB_TRY(get(&ctx, table, err));
    const slab_blocks *blocks = table->data;
    uint64_t head = SLAB_MIN(first_guess(size), location->length);
    bool twice = !blocks->raw && blocks->table_end > head;
    slab_explain_add(location->opened, 1 + twice, twice ? blocks->table_end : head, 0, 0);
    return SLAB_OK;
}
