/* One task's units, all of one object: from the cache where they are there, else fetched in merged
 * ranges, decoded, offered to the cache and stored. */
#include "read/plan.h"

#include "base/checked.h"

#include <inttypes.h>
#include <stdlib.h>

/* Decoders may read a little past their input. */
#define PADDING 64
/* Below this a run is cheaper to copy than to fetch by a request of its own. */
#define DIRECT_RUN (16 * SLAB_KIB)

typedef struct item {
    slab_decode_unit unit;
    bool cached; /* `entry` is set */
    bool done;
    bool wanted;      /* is being fetched */
    bool fresh_room;  /* its room in the cache has no pages yet */
    uint8_t *direct;  /* where it goes if it is fetched straight into the result */
    uint64_t room;    /* stored bytes to make room for */
    uint64_t in_area; /* where they go otherwise */
    slab_cache_key entry;
    slab_cache_ref ref;
} item;

/* The units that one space serves. */
typedef struct sitting {
    slab_open_object *handle;
    const slab_engine *engine;
    slab_revalidator probe;
    item *items[SLAB_TASK_UNITS];
    size_t count;
    /* Bytes for what is stored, for scratch, and for one plain unit. */
    uint64_t area, scratch, spare, extra;
    uint64_t transit;      /* reserved of the engine's */
    slab_workbuf *space;   /* starts with the area */
    slab_workbuf *prepaid; /* the other two, if they do not follow the area */
} sitting;

static int by_offset(const void *left, const void *right)
{
    uint64_t a = ((const item *)left)->unit.offset, b = ((const item *)right)->unit.offset;
    return (a > b) - (a < b);
}

static void item_init(item *it, slab_decode_unit unit, bool may_cache)
{
    const slab_chunk_read *chunk = unit.chunk;
    const slab_part_read *site = chunk->site;
    it->unit = unit;
    it->done = it->wanted = false;
    it->direct = NULL;
    it->ref = (slab_cache_ref){0};
    it->room = unit.length == SLAB_WHOLE_OBJECT ? chunk->needs.encoded_bound : unit.length;
    it->cached = may_cache && slab_chunk_unit(chunk, unit.at, unit.size, &it->entry);
    if (chunk->cut == SLAB_CUT_RUNS && unit.size >= DIRECT_RUN &&
        site->reading->purpose == SLAB_TO_READ) {
        int64_t size = site->converter.from.size, from = (int64_t)unit.at / size;
        slab_interval run = {from, from + (int64_t)unit.size / size};
        it->direct = slab_scatter_direct(&site->converter, &chunk->walk, run);
    }
}

static bool has_prepaid(const sitting *s)
{
    return s->handle->remote && s->scratch + s->spare > SLAB_WORKBUF_STATE;
}

/* Gives each unit its place in the area, as it lies in the object where neighbours are close, and
 * returns what the space costs. */
static uint64_t lay_out(sitting *s)
{
    uint64_t start = 0, reach = 0, base = 0;
    s->area = s->scratch = s->spare = s->extra = 0;
    for (size_t i = 0; i < s->count; i++) {
        item *it = s->items[i];
        const slab_chunk_read *chunk = it->unit.chunk;
        if (it->direct) continue;
        if (!s->area || it->unit.offset > reach + s->handle->costs.gap)
            base = s->area, start = reach = it->unit.offset;
        it->in_area = base + (it->unit.offset - start);
        reach = SLAB_MAX(reach, it->unit.offset + it->room);
        s->area = slab_round_up(base + (reach - start) + PADDING, 64);
        uint64_t scratch = chunk->cut == SLAB_CUT_WHOLE    ? chunk->needs.scratch
                           : chunk->cut == SLAB_CUT_BLOCKS ? slab_blocks_scratch(&chunk->blocks)
                                                           : 0;
        s->scratch = SLAB_MAX(s->scratch, slab_round_up(scratch, 64));
        if (chunk->cut == SLAB_CUT_WHOLE) s->extra = SLAB_MAX(s->extra, chunk->needs.extra);
        if (it->cached) s->spare = SLAB_MAX(s->spare, it->unit.size);
    }
    s->area = SLAB_MAX(s->area, slab_round_up(s->spare, 64)); /* shared tiers read into it */
    if (!has_prepaid(s)) return slab_workbuf_cost(s->area + s->scratch + s->spare, s->extra);
    return slab_workbuf_cost(s->area, slab_workbuf_cost(s->scratch + s->spare, s->extra));
}

static slab_status reserve(sitting *s, slab_error *err)
{
    slab_budget *transit = s->handle->remote ? s->engine->transit : NULL;
    if (transit) {
        uint64_t bytes = SLAB_MIN(s->area, slab_budget_limit(transit) / 4);
        SLAB_TRY(slab_budget_reserve(transit, bytes, err));
        s->transit = bytes;
    }
    uint64_t rest = s->scratch + s->spare;
    if (!has_prepaid(s))
        return slab_workbuf_acquire(s->engine->budget, s->area + rest, s->extra, &s->space, err);
    return slab_workbuf_acquire(s->engine->budget, s->area, slab_workbuf_cost(rest, s->extra),
                                &s->space, err);
}

/* Takes as many of the units that are left as fit comfortably. Returns their cost, or 0 for none.
 */
static uint64_t convene(sitting *s, item *items, size_t count)
{
    s->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!items[i].done) s->items[s->count++] = &items[i];
    }
    if (s->count == 0) return 0;
    uint64_t limit = slab_budget_limit(s->engine->budget), cost = lay_out(s);
    while (s->count > 1 && cost > limit / 2) {
        s->count /= 2;
        cost = lay_out(s);
    }
    if (cost > limit && s->items[0]->cached) {
        s->items[0]->cached = false;
        cost = lay_out(s);
    }
    return cost;
}

/* Merges the wanted units into ranges. `area` may be NULL, to count them. */
static size_t make_ranges(const sitting *s, uint8_t *area, slab_range *ranges)
{
    size_t count = 0;
    const item *head = NULL; /* of the last range, if others may join it */
    for (size_t i = 0; i < s->count; i++) {
        const item *it = s->items[i];
        if (!it->wanted) continue;
        slab_range *last = head ? &ranges[count - 1] : NULL;
        uint64_t offset = it->unit.offset;
        if (last && !it->direct && offset <= last->offset + last->size + s->handle->costs.gap &&
            it->in_area - head->in_area == offset - head->unit.offset) {
            last->size = SLAB_MAX(last->size, offset + it->room - last->offset);
            continue;
        }
        ranges[count++] =
            (slab_range){offset, it->room, it->direct || !area ? it->direct : area + it->in_area};
        head = it->direct ? NULL : it;
    }
    return count;
}

static slab_status fetch_unsized(sitting *s, item *it, slab_error *err)
{
    slab_chunk_location place = it->unit.chunk->place;
    size_t got;
    SLAB_TRY(slab_chunk_location_head(&place, it->room, s->space->data + it->in_area, &got, err));
    it->unit.length = place.length;
    if (got == place.length) return SLAB_OK;
    if (place.length / 2 > it->room + SLAB_MIB)
        return slab_fail(err, SLAB_ERR_FORMAT,
                         "it is corrupt: %" PRIu64
                         " stored bytes are too many for a chunk of %" PRIu64,
                         place.length, it->unit.size);
    it->room = place.length; /* for the next sitting */
    it->wanted = false;
    return SLAB_OK;
}

static void make_rooms(void *arg)
{
    sitting *s = arg;
    for (size_t i = 0; i < s->count; i++) {
        item *it = s->items[i];
        if (it->fresh_room) slab_cache_fill(s->engine->cache, &it->ref, it->unit.size);
    }
}

/* Fresh memory can cost more than decoding, and cores are often idle while requests are out. */
static void make_rooms_meanwhile(sitting *s)
{
    for (size_t i = 0; i < s->count; i++) {
        item *it = s->items[i];
        it->fresh_room =
            it->wanted && slab_cache_reserve(s->engine->cache, &it->ref, it->unit.size);
        if (it->fresh_room) slab_on_io_wait(make_rooms, s);
    }
}

static slab_status fetch(sitting *s, const item **culprit, slab_error *err)
{
    slab_range ranges[SLAB_TASK_UNITS];
    size_t count = make_ranges(s, s->space->data, ranges);
    if (count == 0) return SLAB_OK;
    if (s->handle->remote) make_rooms_meanwhile(s);
    slab_status rc = s->items[0]->unit.length == SLAB_WHOLE_OBJECT
                         ? fetch_unsized(s, s->items[0], err)
                         : slab_object_read_ranges(s->handle->object, ranges, count, err);
    slab_on_io_wait(NULL, NULL);
    slab_version version;
    /* If the object ends too soon, the first unit past its end is to blame. */
    for (size_t i = s->count; rc != SLAB_OK && i-- > 0;) {
        const slab_decode_unit *unit = &s->items[i]->unit;
        if (slab_object_pinned(s->handle->object, &version) &&
            unit->offset + unit->length > version.size)
            *culprit = s->items[i];
    }
    return rc == SLAB_OK ? slab_revalidator_fetched(&s->probe, err) : rc;
}

/* The decoded bytes up to the last that is selected. */
static uint64_t prefix_needed(const slab_chunk_read *chunk)
{
    return (uint64_t)(chunk->walk.at + chunk->walk.loops[0].reach + 1) *
           chunk->site->converter.from.size;
}

static slab_status decode(sitting *s, item *it, slab_error *err)
{
    const slab_decode_unit *unit = &it->unit;
    const slab_chunk_read *chunk = unit->chunk;
    if (has_prepaid(s) && !s->prepaid)
        SLAB_TRY(slab_workbuf_acquire_prepaid(s->space, s->scratch + s->spare, s->extra,
                                              &s->prepaid, err));
    slab_workbuf *work = s->prepaid ? s->prepaid : s->space;
    uint8_t *stored = s->space->data + it->in_area,
            *scratch = work->data + (s->prepaid ? 0 : s->area);
    slab_decoded view = {stored, unit->size, 0};
    if (chunk->cut == SLAB_CUT_BLOCKS)
        SLAB_TRY(slab_blocks_decode(&chunk->blocks, (uint32_t)(unit->at / chunk->blocks.block_size),
                                    stored, unit->length, scratch, work, &view, err));
    else if (chunk->cut == SLAB_CUT_WHOLE)
        SLAB_TRY(
            slab_decode(&chunk->coding, stored, unit->length,
                        it->ref.outcome == SLAB_CACHE_CLAIMED ? unit->size : prefix_needed(chunk),
                        (slab_workspace){scratch, work,
                                         slab_revalidator_storage(&s->probe, &it->ref, unit->size)},
                        &view, err));
    uint64_t size = SLAB_MIN(unit->size, view.size);
    slab_count(s->engine->counters, SLAB_COUNT_BYTES_DECODED, size);
    if (it->direct) return SLAB_OK;
    slab_revalidator_publish(&s->probe, &it->ref, &view, size, scratch + s->scratch);
    return slab_chunk_store(chunk, view, unit->at, size, err);
}

/* Looks a unit up, and stores it if it is there. */
static slab_status try_cache(sitting *s, item *it, bool claim, slab_error *err)
{
    uint8_t *spare = claim ? s->space->data : NULL;
    slab_revalidator_find(&s->probe, &it->entry, claim, spare, &it->ref);
    if (it->ref.outcome != SLAB_CACHE_HIT) return SLAB_OK;
    slab_status rc = slab_chunk_store_hit(it->unit.chunk, &it->ref, it->unit.at, err);
    slab_cache_release(s->engine->cache, &it->ref);
    it->done = true;
    return rc;
}

/* Does all of the sitting's units but those that another task is at, and names one of those. */
static slab_status hold(sitting *s, item **busy, const item **culprit, slab_error *err)
{
    SLAB_TRY(reserve(s, err));
    for (size_t i = 0; i < s->count; i++) {
        item *it = s->items[i];
        if (it->cached) SLAB_TRY(try_cache(s, it, true, err));
        if (it->ref.outcome == SLAB_CACHE_BUSY) *busy = it;
        it->wanted = !it->done && it->ref.outcome != SLAB_CACHE_BUSY;
    }
    SLAB_TRY(fetch(s, culprit, err));
    for (size_t i = 0; i < s->count; i++) {
        item *it = s->items[i];
        if (!it->wanted) continue;
        *culprit = it;
        SLAB_TRY(decode(s, it, err));
        if (it->cached) slab_cache_release(s->engine->cache, &it->ref);
        it->done = true;
    }
    return SLAB_OK;
}

static void adjourn(sitting *s)
{
    for (size_t i = 0; i < s->count; i++) {
        if (s->items[i]->cached) slab_cache_release(s->engine->cache, &s->items[i]->ref);
    }
    slab_workbuf_release(s->space);
    slab_workbuf_release(s->prepaid);
    s->space = s->prepaid = NULL;
    if (s->transit) slab_budget_release(s->engine->transit, s->transit);
    s->transit = 0;
}

static slab_status explain(sitting *s, uint64_t cost, slab_error *err)
{
    slab_range ranges[SLAB_TASK_UNITS];
    uint64_t fetched = 0, decoded = 0;
    for (size_t i = 0; i < s->count; i++) {
        item *it = s->items[i];
        slab_chunk_location place = it->unit.chunk->place;
        SLAB_TRY(slab_chunk_location_measure(&place, true, err));
        if (it->unit.length == SLAB_WHOLE_OBJECT) it->room = place.length;
        it->wanted = it->done = true;
        decoded += it->unit.size;
    }
    size_t count = make_ranges(s, NULL, ranges);
    for (size_t i = 0; i < count; i++) fetched += ranges[i].size;
    slab_tally(s->handle, count, fetched, decoded, cost);
    return SLAB_OK;
}

static slab_status peek_all(sitting *s, item *items, size_t count, slab_error *err)
{
    for (item *it = items; it < items + count; it++) {
        if (it->done || !it->cached) continue;
        SLAB_TRY(try_cache(s, it, false, err));
        if (it->ref.outcome != SLAB_CACHE_BUSY) continue;
        it->ref.outcome = SLAB_CACHE_BYPASS;
        SLAB_TRY(slab_revalidator_refresh(&s->probe, &it->entry, err));
    }
    return SLAB_OK;
}

static slab_status read_items(sitting *s, item *items, size_t count, const item **culprit,
                              slab_error *err)
{
    bool explaining = s->handle->site->reading->purpose == SLAB_TO_EXPLAIN;
    for (;;) {
        if (!explaining) SLAB_TRY(peek_all(s, items, count, err));
        uint64_t cost = convene(s, items, count);
        if (!cost) return SLAB_OK;
        item *busy = NULL;
        *culprit = s->items[0];
        slab_status rc = explaining ? explain(s, cost, err) : hold(s, &busy, culprit, err);
        adjourn(s);
        SLAB_TRY(rc);
        if (busy) SLAB_TRY(slab_revalidator_refresh(&s->probe, &busy->entry, err));
    }
}

slab_status slab_units_read(const slab_decode_unit *units, size_t count, slab_error *err)
{
    sitting s;
    s.handle = units[0].chunk->place.handle;
    s.engine = &s.handle->site->reading->engine;
    s.space = s.prepaid = NULL;
    s.transit = 0;
    slab_revalidator_init(&s.probe, s.handle);
    item items[SLAB_TASK_UNITS];
    bool sorted = true;
    for (size_t i = 0; i < count; i++) {
        item_init(&items[i], units[i], s.probe.usable);
        sorted &= i == 0 || units[i - 1].offset <= units[i].offset;
    }
    if (!sorted) qsort(items, count, sizeof *items, by_offset);
    const item *culprit = items;
    slab_status rc = read_items(&s, items, count, &culprit, err);
    return rc == SLAB_OK ? rc : slab_chunk_failed(culprit->unit.chunk, rc, err);
}
