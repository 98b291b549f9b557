/* Chunks of variable-length elements. They are decoded whole and never cached. */
#include "read/plan.h"

#include "base/checked.h"
#include "codec/vlen.h"

/* A chunk's strings, and what they point into. */
typedef struct parsed {
    slab_string *strings;
    slab_buf plain;
    slab_arena arena;
} parsed;

static slab_status from_heap(const slab_chunk_read *chunk, const uint8_t *stored, uint8_t *scratch,
                             slab_workbuf *space, parsed *out, slab_error *err)
{
    const slab_part_read *site = chunk->site;
    const slab_part *part = site->part;
    size_t size = chunk->coding.size, id_size = part->layout->heap_id_size;
    slab_decoded view;
    SLAB_TRY(slab_decode(&chunk->coding, stored, chunk->place.length, size,
                         (slab_workspace){scratch, space, NULL}, &view, err));
    /* Only the stretch that is selected: the rest may be long, or overhang the array. */
    slab_interval need = slab_loop_nest_touched(&chunk->walk, (slab_interval){0, chunk->elements});
    size_t count = (size_t)(need.to - need.from);
    uint8_t *ids = slab_buf_extend(&out->plain, count * id_size);
    if (!ids) return slab_fail_memory(err);
    slab_decoded_copy(view, (size_t)need.from * id_size, count * id_size, ids, false);
    slab_object *file;
    SLAB_TRY(
        slab_object_open(&site->order->io, part->source->url, part->source->version, &file, err));
    slab_status rc = site->reading->engine.loaders->heap_strings(
        file, part->layout, ids, count, &out->arena, out->strings + need.from, err);
    slab_object_close(file);
    return rc;
}

static slab_status from_chunk(const slab_chunk_read *chunk, const uint8_t *stored,
                              uint64_t allowance, slab_workbuf *space, parsed *out, slab_error *err)
{
    size_t count = (size_t)chunk->elements;
    SLAB_TRY(slab_decode_unsized(chunk->coding.chain, stored, chunk->place.length, allowance, space,
                                 &out->plain, err));
    if (chunk->site->part->layout->strings == SLAB_STRINGS_JSON)
        return slab_strings_json(out->plain.data, out->plain.size, count, &out->arena, out->strings,
                                 err);
    return slab_strings_counted(out->plain.data, out->plain.size, count, out->strings, err);
}

/* `allowance` bounds the decoded text. */
static slab_status attempt(const slab_chunk_read *chunk, uint64_t allowance, bool *cramped,
                           slab_error *err)
{
    const slab_chunk_location *place = &chunk->place;
    const slab_engine *engine = &chunk->site->reading->engine;
    bool heap = chunk->site->part->layout->strings == SLAB_STRINGS_HEAP;
    uint64_t table = (uint64_t)chunk->elements * sizeof(slab_string);
    uint64_t area = slab_round_up(place->length + 64, 64);
    slab_workbuf *space;
    /* A growing buffer may be twice what it holds. */
    SLAB_TRY(slab_workbuf_acquire(engine->budget, area + table + (heap ? chunk->needs.scratch : 0),
                                  2 * allowance + (heap ? chunk->needs.extra : 0), &space, err));
    parsed found = {.strings = (slab_string *)(space->data + area)};
    slab_status rc =
        slab_object_read(place->handle->object, place->offset, place->length, space->data, err);
    if (rc == SLAB_OK) rc = slab_object_unchanged(place->handle->object, err);
    if (rc == SLAB_OK)
        rc = heap ? from_heap(chunk, space->data, space->data + area + table, space, &found, err)
                  : from_chunk(chunk, space->data, allowance, space, &found, err);
    *cramped = rc == SLAB_ERR_BUDGET && !heap;
    if (rc == SLAB_OK) {
        slab_count(engine->counters, SLAB_COUNT_BYTES_DECODED, found.plain.size);
        rc = slab_chunk_store(chunk, (slab_decoded){space->data + area, table, 0}, 0, table, err);
    }
    slab_buf_release(&found.plain);
    slab_arena_release(&found.arena);
    slab_workbuf_release(space);
    return rc;
}

slab_status slab_strings_read(slab_chunk_read *chunk, slab_error *err)
{
    slab_purpose purpose = chunk->site->reading->purpose;
    if (purpose == SLAB_TO_PREFETCH) return SLAB_OK;
    SLAB_TRY(slab_chunk_location_measure(&chunk->place, true, err));
    /* The decoded size is not recorded anywhere, so start from a guess and double it. */
    uint64_t stored = SLAB_MIN(chunk->place.length, (uint64_t)SLAB_MAX_BYTES / 16);
    uint64_t allowance = (chunk->coding.chain.count ? 4 : 1) * stored + 64 * SLAB_KIB;
    if (purpose == SLAB_TO_EXPLAIN) {
        slab_tally(chunk->place.handle, 1, stored, chunk->coding.size,
                   slab_workbuf_cost(stored + chunk->coding.size, 2 * allowance));
        return SLAB_OK;
    }
    for (;; allowance *= 2) {
        bool cramped = false;
        slab_status rc = attempt(chunk, allowance, &cramped, err);
        if (!cramped) return rc;
    }
}
