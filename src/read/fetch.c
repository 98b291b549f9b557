#include "read/fetch.h"

#include "base/checked.h"
#include "read/explain.h"
#include "read/revalidate.h"
#include "read/scattered_hit.h"
#include "read/zarr_check.h"

#include <inttypes.h>
#include <stdlib.h>

/* Decoders may read a little past their input. */
#define PADDING 64
/* Below this a run is cheaper to copy than to fetch by a request of its own. */
#define DIRECT_RUN (16 * SLAB_KIB)

typedef struct item {
    slab_decode_unit unit;
    bool cached; /* `key` is set */
    bool done;
    bool fetching;         /* is being fetched */
    bool fresh_storage;    /* its storage in the cache has no pages yet */
    uint8_t *direct;       /* where it goes if it is fetched straight into the result */
    uint64_t capacity;     /* stored bytes to allow for */
    uint64_t input_offset; /* where they go otherwise */
    slab_cache_key key;
    slab_cache_ref ref;
} item;

/* The units that one workbuf serves. */
typedef struct fetch_batch {
    slab_open_object *opened;
    const slab_engine *engine;
    slab_revalidator revalidator;
    item *items[SLAB_READ_TASK_UNITS];
    size_t count;
    /* Bytes for what is stored, for scratch, and for one plain unit. */
    uint64_t input_size, scratch, spare, extra;
    uint64_t transit;      /* reserved of the engine's */
    slab_workbuf *workbuf; /* starts with the stored bytes */
    slab_workbuf *prepaid; /* the other two, if they do not follow those */
} fetch_batch;

static int by_offset(const void *left, const void *right)
{
    uint64_t a = ((const item *)left)->unit.offset, b = ((const item *)right)->unit.offset;
    return (a > b) - (a < b);
}

static void item_init(item *it, slab_decode_unit unit, bool may_cache)
{
    const slab_chunk_read *chunk = unit.chunk;
    const slab_part_read *part_read = chunk->part_read;
    it->unit = unit;
    it->done = it->fetching = false;
    it->direct = NULL;
    it->ref = (slab_cache_ref){0};
    it->capacity = unit.length == SLAB_WHOLE_OBJECT ? chunk->needs.encoded_bound : unit.length;
    it->cached = may_cache && slab_chunk_cache_key(chunk, unit.at, unit.size, &it->key);
    if (chunk->units == SLAB_CHUNK_RUNS && unit.size >= DIRECT_RUN &&
        part_read->op->purpose == SLAB_READ_VALUES) {
        int64_t size = part_read->converter.from.size, from = (int64_t)unit.at / size;
        slab_interval run = {from, from + (int64_t)unit.size / size};
        it->direct = slab_scatter_direct(&part_read->converter, &chunk->nest, run);
    }
}

static bool has_prepaid(const fetch_batch *batch)
{
    return batch->opened->remote && batch->scratch + batch->spare > SLAB_WORKBUF_STATE;
}

/* Gives each unit its place in the input, as it lies in the object where neighbours are close, and
 * returns what the workbuf costs. */
static uint64_t batch_lay_out(fetch_batch *batch)
{
    uint64_t start = 0, reach = 0, base = 0;
    batch->input_size = batch->scratch = batch->spare = batch->extra = 0;
    for (size_t i = 0; i < batch->count; i++) {
        item *it = batch->items[i];
        const slab_chunk_read *chunk = it->unit.chunk;
        if (it->direct) continue;
        if (!batch->input_size || it->unit.offset > reach + batch->opened->costs.gap)
            base = batch->input_size, start = reach = it->unit.offset;
        it->input_offset = base + (it->unit.offset - start);
        reach = SLAB_MAX(reach, it->unit.offset + it->capacity);
        batch->input_size = slab_round_up(base + (reach - start) + PADDING, 64);
        uint64_t scratch = chunk->units == SLAB_CHUNK_WHOLE    ? chunk->needs.scratch
                           : chunk->units == SLAB_CHUNK_BLOCKS ? slab_blocks_scratch(&chunk->blocks)
                                                               : 0;
        batch->scratch = SLAB_MAX(batch->scratch, slab_round_up(scratch, 64));
        if (chunk->units == SLAB_CHUNK_WHOLE)
            batch->extra = SLAB_MAX(batch->extra, chunk->needs.extra);
        if (it->cached) batch->spare = SLAB_MAX(batch->spare, it->unit.size);
    }
    batch->input_size = SLAB_MAX(batch->input_size,
                                 slab_round_up(batch->spare, 64)); /* shared tiers read into it */
    if (!has_prepaid(batch))
        return slab_workbuf_cost(batch->input_size + batch->scratch + batch->spare, batch->extra);
    return slab_workbuf_cost(batch->input_size,
                             slab_workbuf_cost(batch->scratch + batch->spare, batch->extra));
}

static slab_status reserve(fetch_batch *batch, slab_error *err)
{
    /* A carved budget bounds its own traffic. Its reads must not queue behind those that hold
     * transit while they wait for the memory that it has. */
    const slab_budget *budget = batch->engine->budget;
    bool throttled = batch->opened->remote && slab_budget_root(budget) == budget;
    slab_budget *transit = throttled ? batch->engine->transit : NULL;
    if (transit) {
        uint64_t bytes = SLAB_MIN(batch->input_size, slab_budget_limit(transit) / 4);
        SLAB_TRY(slab_budget_reserve(transit, bytes, err));
        batch->transit = bytes;
    }
    uint64_t rest = batch->scratch + batch->spare;
    if (!has_prepaid(batch))
        return slab_workbuf_acquire(batch->engine->budget, batch->input_size + rest, batch->extra,
                                    &batch->workbuf, err);
    return slab_workbuf_acquire(batch->engine->budget, batch->input_size,
                                slab_workbuf_cost(rest, batch->extra), &batch->workbuf, err);
}

/* Takes as many of the units that are left as fit comfortably. Returns their cost, or 0 for none.
 */
static uint64_t batch_fill(fetch_batch *batch, item *items, size_t count)
{
    batch->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!items[i].done) batch->items[batch->count++] = &items[i];
    }
    if (batch->count == 0) return 0;
    uint64_t limit = slab_budget_limit(batch->engine->budget), cost = batch_lay_out(batch);
    while (batch->count > 1 && cost > limit / 2) {
        batch->count /= 2;
        cost = batch_lay_out(batch);
    }
    if (cost > limit && batch->items[0]->cached) {
        batch->items[0]->cached = false;
        cost = batch_lay_out(batch);
    }
    return cost;
}

/* Merges the wanted units into ranges. `input` may be NULL, to count them. */
static size_t make_ranges(const fetch_batch *batch, uint8_t *input, slab_range *ranges)
{
    size_t count = 0;
    const item *head = NULL; /* of the last range, if others may join it */
    for (size_t i = 0; i < batch->count; i++) {
        const item *it = batch->items[i];
        if (!it->fetching) continue;
        slab_range *last = head ? &ranges[count - 1] : NULL;
        uint64_t offset = it->unit.offset;
        if (last && !it->direct && offset <= last->offset + last->size + batch->opened->costs.gap &&
            it->input_offset - head->input_offset == offset - head->unit.offset) {
            last->size = SLAB_MAX(last->size, offset + it->capacity - last->offset);
            continue;
        }
        ranges[count++] = (slab_range){
            offset, it->capacity, it->direct || !input ? it->direct : input + it->input_offset};
        head = it->direct ? NULL : it;
    }
    return count;
}

static slab_status fetch_unsized(fetch_batch *batch, item *it, slab_error *err)
{
    slab_chunk_location location = it->unit.chunk->location;
    size_t got;
    SLAB_TRY(slab_chunk_location_head(&location, it->capacity,
                                      batch->workbuf->data + it->input_offset, &got, err));
    it->unit.length = location.length;
    if (got == location.length) return SLAB_OK;
    if (location.length / 2 > it->capacity + SLAB_MIB)
        return slab_fail(err, SLAB_ERR_FORMAT,
                         "it is corrupt: %" PRIu64
                         " stored bytes are too many for a chunk of %" PRIu64,
                         location.length, it->unit.size);
    it->capacity = location.length; /* for the next batch */
    it->fetching = false;
    return SLAB_OK;
}

static void prefault_storage(void *arg)
{
    fetch_batch *batch = arg;
    for (size_t i = 0; i < batch->count; i++) {
        item *it = batch->items[i];
        if (it->fresh_storage) slab_cache_fill(batch->engine->cache, &it->ref, it->unit.size);
    }
}

/* Fresh memory can cost more than decoding, and cores are often idle while requests are out. */
static void prefault_during_fetch(fetch_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        item *it = batch->items[i];
        it->fresh_storage =
            it->fetching && slab_cache_reserve(batch->engine->cache, &it->ref, it->unit.size);
        if (it->fresh_storage) slab_on_io_wait(prefault_storage, batch);
    }
}

static slab_status fetch(fetch_batch *batch, const item **failed, slab_error *err)
{
    slab_range ranges[SLAB_READ_TASK_UNITS];
    size_t count = make_ranges(batch, batch->workbuf->data, ranges);
    if (count == 0) return SLAB_OK;
    if (batch->opened->remote) {
        SLAB_TRY(slab_zarr_check_fetching(batch->opened->part_read, err));
        prefault_during_fetch(batch);
    }
    slab_status rc = batch->items[0]->unit.length == SLAB_WHOLE_OBJECT
                         ? fetch_unsized(batch, batch->items[0], err)
                         : slab_object_read_ranges(batch->opened->object, ranges, count, err);
    slab_on_io_wait(NULL, NULL);
    slab_version version;
    /* If the object ends too soon, the first unit past its end is named. */
    for (size_t i = batch->count; rc != SLAB_OK && i-- > 0;) {
        const slab_decode_unit *unit = &batch->items[i]->unit;
        if (slab_object_pinned(batch->opened->object, &version) &&
            unit->offset + unit->length > version.size)
            *failed = batch->items[i];
    }
    return rc == SLAB_OK ? slab_revalidator_fetched(&batch->revalidator, err) : rc;
}

/* The decoded bytes up to the last that is selected. */
static uint64_t prefix_needed(const slab_chunk_read *chunk)
{
    return (uint64_t)(chunk->nest.at + chunk->nest.loops[0].reach + 1) *
           chunk->part_read->converter.from.size;
}

/* Where a whole chunk goes if it can be decoded straight into the result, else NULL. Unshuffling is
 * a copy in any case, and one that can bypass the CPU's cache. */
static uint8_t *place_in_result(const item *it)
{
    const slab_chunk_read *chunk = it->unit.chunk;
    const slab_chain *chain = &chunk->pipeline.chain;
    if (chunk->units != SLAB_CHUNK_WHOLE || it->ref.outcome == SLAB_CACHE_CLAIMED ||
        chunk->part_read->op->purpose != SLAB_READ_VALUES || !chain->count ||
        slab_codec_ops_of(chain->steps)->leaves_shuffled)
        return NULL;
    uint8_t *place = slab_scatter_direct(&chunk->part_read->converter, &chunk->nest,
                                         (slab_interval){0, chunk->elements});
    return (uintptr_t)place % slab_chunk_item_size(chunk) ? NULL : place;
}
static uint32_t block_of(const slab_decode_unit *unit)
{
    return (uint32_t)(unit->at / unit->chunk->blocks.block_size);
}

/* The noisy bytes of numbers are stored as they are, and unless a cache wants the block those are
 * unshuffled from where they were fetched to. */
static bool goes_by_planes(const item *it)
{
    const slab_chunk_read *chunk = it->unit.chunk;
    return chunk->units == SLAB_CHUNK_BLOCKS && it->ref.outcome != SLAB_CACHE_CLAIMED &&
           chunk->part_read->op->purpose == SLAB_READ_VALUES &&
           slab_blocks_have_planes(&chunk->blocks, block_of(&it->unit),
                                   slab_chunk_item_size(chunk));
}

static slab_status decode_planes(const slab_decode_unit *unit, const uint8_t *stored,
                                 uint8_t *scratch, slab_workbuf *work, slab_error *err)
{
    const slab_chunk_read *chunk = unit->chunk;
    uint64_t size = slab_chunk_item_size(chunk);
    slab_planes planes;
    SLAB_TRY(slab_blocks_decode_planes(&chunk->blocks, block_of(unit), stored, unit->length,
                                       scratch, work, &planes, err));
    slab_count(chunk->part_read->op->engine.counters, SLAB_COUNT_BYTES_DECODED, unit->size);
    return slab_scatter_planes(&chunk->part_read->converter, &chunk->nest, &planes,
                               (int64_t)(unit->at / size), (int64_t)(unit->size / size), err);
}
static slab_status decode(fetch_batch *batch, item *it, slab_error *err)
{
    const slab_decode_unit *unit = &it->unit;
    const slab_chunk_read *chunk = unit->chunk;
    if (has_prepaid(batch) && !batch->prepaid)
        SLAB_TRY(slab_workbuf_acquire_prepaid(batch->workbuf, batch->scratch + batch->spare,
                                              batch->extra, &batch->prepaid, err));
    slab_workbuf *work = batch->prepaid ? batch->prepaid : batch->workbuf;
    uint8_t *stored = batch->workbuf->data + it->input_offset,
            *scratch = work->data + (batch->prepaid ? 0 : batch->input_size);
    slab_decoded view = {stored, unit->size, 0};
    uint8_t *in_result = place_in_result(it);
    if (goes_by_planes(it)) return decode_planes(unit, stored, scratch, work, err);
    if (chunk->units == SLAB_CHUNK_BLOCKS)
        SLAB_TRY(slab_blocks_decode(&chunk->blocks, block_of(unit), stored, unit->length, scratch,
                                    work, &view, err));
    else if (chunk->units == SLAB_CHUNK_WHOLE)
        SLAB_TRY(slab_decode(
            &chunk->pipeline, stored, unit->length,
            it->ref.outcome == SLAB_CACHE_CLAIMED ? unit->size : prefix_needed(chunk),
            (slab_workspace){
                scratch, work,
                in_result ? in_result
                          : slab_revalidator_storage(&batch->revalidator, &it->ref, unit->size)},
            &view, err));
    uint64_t size = SLAB_MIN(unit->size, view.size);
    slab_count(batch->engine->counters, SLAB_COUNT_BYTES_DECODED, size);
    if (it->direct || view.data == in_result) return SLAB_OK;
    slab_revalidator_publish(&batch->revalidator, &it->ref, &view, size, scratch + batch->scratch);
    return slab_chunk_store(chunk, view, unit->at, size, err);
}

/* Looks a unit up, and stores it if it is there. */
static slab_status try_cache(fetch_batch *batch, item *it, bool claim, slab_error *err)
{
    uint8_t *spare = claim ? batch->workbuf->data : NULL;
    slab_revalidator_find(&batch->revalidator, &it->key, claim, spare, &it->ref);
    if (it->ref.outcome != SLAB_CACHE_HIT) return SLAB_OK;
    slab_status rc = slab_chunk_store_hit(it->unit.chunk, &it->ref, it->unit.at, err);
    slab_cache_release(batch->engine->cache, &it->ref);
    it->done = true;
    return rc;
}

/* Does all of the batch's units but those that another task is at, and names one of those. */
static slab_status batch_run(fetch_batch *batch, item **busy, const item **failed, slab_error *err)
{
    SLAB_TRY(reserve(batch, err));
    for (size_t i = 0; i < batch->count; i++) {
        item *it = batch->items[i];
        if (it->cached) SLAB_TRY(try_cache(batch, it, true, err));
        if (it->ref.outcome == SLAB_CACHE_BUSY) *busy = it;
        it->fetching = !it->done && it->ref.outcome != SLAB_CACHE_BUSY;
    }
    SLAB_TRY(fetch(batch, failed, err));
    for (size_t i = 0; i < batch->count; i++) {
        item *it = batch->items[i];
        if (!it->fetching) continue;
        *failed = it;
        SLAB_TRY(decode(batch, it, err));
        if (it->cached) slab_cache_release(batch->engine->cache, &it->ref);
        it->done = true;
    }
    return SLAB_OK;
}

static void batch_release(fetch_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->items[i]->cached)
            slab_cache_release(batch->engine->cache, &batch->items[i]->ref);
    }
    slab_workbuf_release(batch->workbuf);
    slab_workbuf_release(batch->prepaid);
    batch->workbuf = batch->prepaid = NULL;
    if (batch->transit) slab_budget_release(batch->engine->transit, batch->transit);
    batch->transit = 0;
}

static slab_status explain(fetch_batch *batch, uint64_t cost, slab_error *err)
{
    slab_range ranges[SLAB_READ_TASK_UNITS];
    uint64_t fetched = 0, decoded = 0;
    for (size_t i = 0; i < batch->count; i++) {
        item *it = batch->items[i];
        slab_chunk_location location = it->unit.chunk->location;
        SLAB_TRY(slab_chunk_location_measure(&location, true, err));
        if (it->unit.length == SLAB_WHOLE_OBJECT) it->capacity = location.length;
        it->fetching = it->done = true;
        decoded += it->unit.size;
    }
    size_t count = make_ranges(batch, NULL, ranges);
    for (size_t i = 0; i < count; i++) fetched += ranges[i].size;
    slab_explain_add(batch->opened, count, fetched, decoded, cost);
    return SLAB_OK;
}

static slab_status peek_all(fetch_batch *batch, item *items, size_t count, slab_error *err)
{
    for (item *it = items; it < items + count; it++) {
        if (it->done || !it->cached) continue;
        SLAB_TRY(try_cache(batch, it, false, err));
        if (!it->done && it->ref.outcome != SLAB_CACHE_BUSY)
            SLAB_TRY(slab_scattered_hit(&batch->revalidator, &it->unit, &it->key, &it->done, err));
        if (it->ref.outcome != SLAB_CACHE_BUSY) continue;
        it->ref.outcome = SLAB_CACHE_BYPASS;
        SLAB_TRY(slab_revalidator_refresh(&batch->revalidator, &it->key, err));
    }
    return SLAB_OK;
}

static slab_status read_items(fetch_batch *batch, item *items, size_t count, const item **failed,
                              slab_error *err)
{
    bool explaining = batch->opened->part_read->op->purpose == SLAB_READ_EXPLAIN;
    for (;;) {
        if (!explaining) SLAB_TRY(peek_all(batch, items, count, err));
        uint64_t cost = batch_fill(batch, items, count);
        if (!cost) return SLAB_OK;
        item *busy = NULL;
        *failed = batch->items[0];
        slab_status rc =
            explaining ? explain(batch, cost, err) : batch_run(batch, &busy, failed, err);
        batch_release(batch);
        SLAB_TRY(rc);
        if (busy) SLAB_TRY(slab_revalidator_refresh(&batch->revalidator, &busy->key, err));
    }
}

slab_status slab_fetch_units(const slab_decode_unit *units, size_t count, slab_error *err)
{
    fetch_batch batch;
    batch.opened = units[0].chunk->location.opened;
    batch.engine = &batch.opened->part_read->op->engine;
    batch.workbuf = batch.prepaid = NULL;
    batch.transit = 0;
    slab_revalidator_init(&batch.revalidator, batch.opened);
    item items[SLAB_READ_TASK_UNITS];
    bool sorted = true;
    for (size_t i = 0; i < count; i++) {
        item_init(&items[i], units[i], batch.revalidator.usable);
        sorted &= i == 0 || units[i - 1].offset <= units[i].offset;
    }
    if (!sorted) qsort(items, count, sizeof *items, by_offset);
    const item *failed = items;
    slab_status rc = read_items(&batch, items, count, &failed, err);
    return rc == SLAB_OK ? rc : slab_chunk_failed(failed->unit.chunk, rc, err);
}
