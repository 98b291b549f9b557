#include "read/string_chunk.h"

#include "base/checked.h"
#include "codec/vlen.h"
#include "read/explain.h"

/* A chunk's strings, and what they point into. */
typedef struct parsed {
    slab_string *strings;
    slab_buf plain;
    slab_arena arena;
} parsed;

static slab_status from_heap(const slab_chunk_read *chunk, const uint8_t *stored, uint8_t *scratch,
                             slab_workbuf *workbuf, parsed *out, slab_error *err)
{
    const slab_part_read *part_read = chunk->part_read;
    const slab_part *part = part_read->part;
    size_t size = chunk->pipeline.size, id_size = part->layout->heap_id_size;
    slab_decoded view;
    SLAB_TRY(slab_decode(&chunk->pipeline, stored, chunk->location.length, size,
                         (slab_workspace){scratch, workbuf, NULL}, &view, err));
    /* Only the interval that is selected: the rest may be long, or overhang the array. */
    slab_interval need = slab_loop_nest_touched(&chunk->nest, (slab_interval){0, chunk->elements});
    size_t count = (size_t)(need.to - need.from);
    uint8_t *ids = slab_buf_extend(&out->plain, count * id_size);
    if (!ids) return slab_fail_memory(err);
    slab_decoded_copy(view, (size_t)need.from * id_size, count * id_size, ids, false);
    slab_object *file;
    SLAB_TRY(slab_object_open(&part_read->request->io, part->source->url, part->source->version,
                              &file, err));
    slab_status rc = part_read->op->engine.loaders->heap_strings(
        file, part->layout, ids, count, &out->arena, out->strings + need.from, err);
    slab_object_close(file);
    return rc;
}

static slab_status from_chunk(const slab_chunk_read *chunk, const uint8_t *stored, uint64_t limit,
                              slab_workbuf *workbuf, parsed *out, slab_error *err)
{
    size_t count = (size_t)chunk->elements;
    SLAB_TRY(slab_decode_unsized(chunk->pipeline.chain, stored, chunk->location.length, limit,
                                 workbuf, &out->plain, err));
    if (chunk->part_read->part->layout->strings == SLAB_STRINGS_JSON)
        return slab_strings_json(out->plain.data, out->plain.size, count, &out->arena, out->strings,
                                 err);
    return slab_strings_counted(out->plain.data, out->plain.size, count, out->strings, err);
}

/* `limit` bounds the decoded text. */
static slab_status attempt(const slab_chunk_read *chunk, uint64_t limit, bool *too_small,
                           slab_error *err)
{
    const slab_chunk_location *location = &chunk->location;
    const slab_engine *engine = &chunk->part_read->op->engine;
    bool heap = chunk->part_read->part->layout->strings == SLAB_STRINGS_HEAP;
    uint64_t table = (uint64_t)chunk->elements * sizeof(slab_string);
    uint64_t area = slab_round_up(location->length + 64, 64);
    slab_workbuf *workbuf;
    /* A growing buffer may be twice what it holds. */
    SLAB_TRY(slab_workbuf_acquire(engine->budget, area + table + (heap ? chunk->needs.scratch : 0),
                                  2 * limit + (heap ? chunk->needs.extra : 0), &workbuf, err));
    parsed found = {.strings = (slab_string *)(workbuf->data + area)};
    slab_status rc = slab_object_read(location->opened->object, location->offset, location->length,
                                      workbuf->data, err);
    if (rc == SLAB_OK) rc = slab_object_unchanged(location->opened->object, err);
    if (rc == SLAB_OK)
        rc = heap ? from_heap(chunk, workbuf->data, workbuf->data + area + table, workbuf, &found,
                              err)
                  : from_chunk(chunk, workbuf->data, limit, workbuf, &found, err);
    *too_small = rc == SLAB_ERR_BUDGET && !heap;
    if (rc == SLAB_OK) {
        slab_count(engine->counters, SLAB_COUNT_BYTES_DECODED, found.plain.size);
        rc = slab_chunk_store(chunk, (slab_decoded){workbuf->data + area, table, 0}, 0, table, err);
    }
    slab_buf_release(&found.plain);
    slab_arena_release(&found.arena);
    slab_workbuf_release(workbuf);
    return rc;
}

slab_status slab_string_chunk_read(slab_chunk_read *chunk, slab_error *err)
{
    slab_read_purpose purpose = chunk->part_read->op->purpose;
    if (purpose == SLAB_READ_PREFETCH) return SLAB_OK;
    SLAB_TRY(slab_chunk_location_measure(&chunk->location, true, err));
    /* The decoded size is not recorded anywhere, so start from a guess and double it. */
    uint64_t stored = SLAB_MIN(chunk->location.length, (uint64_t)SLAB_MAX_BYTES / 16);
    uint64_t limit = (chunk->pipeline.chain.count ? 4 : 1) * stored + 64 * SLAB_KIB;
    if (purpose == SLAB_READ_EXPLAIN) {
        slab_explain_add(chunk->location.opened, 1, stored, chunk->pipeline.size,
                         slab_workbuf_cost(stored + chunk->pipeline.size, 2 * limit));
        return SLAB_OK;
    }
    for (;; limit *= 2) {
        bool too_small = false;
        slab_status rc = attempt(chunk, limit, &too_small, err);
        if (!too_small) return rc;
    }
}
