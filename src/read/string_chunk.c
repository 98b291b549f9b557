#include "read/string_chunk.h"

#include "base/checked.h"
#include "codec/vlen.h"
#include "read/explain.h"
#include "read/zarr_check.h"

/* For each string of an HDF5 heap, beside its text: its header there, and the loader's notes. */
#define HEAP_OVERHEAD 64
#define LARGEST_HEAP_BATCH (4 * SLAB_MIB)

/* One try at a chunk, with `limit` bytes for its text. */
typedef struct attempt {
    const slab_chunk_read *chunk;
    uint64_t limit;
    bool too_small;        /* the limit was, and nothing has been stored */
    slab_workbuf *workbuf; /* starts with the stored bytes */
    slab_string *strings;
    uint8_t *scratch;
    slab_buf plain;
    slab_arena arena;
} attempt;

static slab_status store(const attempt *self, int64_t first, size_t count, slab_error *err)
{
    slab_decoded view = {(const uint8_t *)self->strings, count * sizeof *self->strings, 0};
    return slab_chunk_store(self->chunk, view, (uint64_t)first * sizeof *self->strings, view.size,
                            err);
}

/* What resolving a heap id takes. The id starts with its string's length. */
static uint64_t heap_cost(const uint8_t *id)
{
    return slab_load_le(id, 4) + HEAP_OVERHEAD;
}

/* Resolves the ids from position `first`, as many at a time as the limit allows, or one. */
static slab_status store_from_heap(attempt *self, slab_object *file, int64_t first, size_t count,
                                   slab_error *err)
{
    const slab_part_read *part_read = self->chunk->part_read;
    const slab_layout *layout = part_read->part->layout;
    const uint8_t *ids = (const uint8_t *)self->plain.data;
    for (size_t done = 0, end = 0; done < count; done = end) {
        uint64_t bytes = heap_cost(ids + end++ * layout->heap_id_size);
        while (end < count && (bytes += heap_cost(ids + end * layout->heap_id_size)) <= self->limit)
            end++;
        SLAB_TRY(part_read->op->engine.loaders->heap_strings(
            file, layout, ids + done * layout->heap_id_size, end - done, &self->arena,
            self->strings, err));
        SLAB_TRY(store(self, first + (int64_t)done, end - done, err));
        slab_arena_release(&self->arena);
    }
    return SLAB_OK;
}

static slab_status from_heap(attempt *self, slab_error *err)
{
    const slab_chunk_read *chunk = self->chunk;
    const slab_part *part = chunk->part_read->part;
    size_t id_size = part->layout->heap_id_size;
    slab_decoded view;
    SLAB_TRY(slab_decode(&chunk->pipeline, self->workbuf->data, chunk->location.length,
                         chunk->pipeline.size, (slab_workspace){self->scratch, self->workbuf, NULL},
                         &view, err));
    /* Only the interval that is selected: the rest may be long, or overhang the array. */
    slab_interval need = slab_loop_nest_touched(&chunk->nest, (slab_interval){0, chunk->elements});
    size_t count = (size_t)(need.to - need.from);
    uint8_t *ids = slab_buf_extend(&self->plain, count * id_size);
    if (!ids) return slab_fail_memory(err);
    slab_decoded_copy(view, (size_t)need.from * id_size, count * id_size, ids, false);
    slab_object *file;
    SLAB_TRY(slab_object_open(&chunk->part_read->request->io, part->source->url,
                              part->source->version, &file, err));
    slab_status rc = store_from_heap(self, file, need.from, count, err);
    slab_object_close(file);
    return rc;
}

static slab_status from_chunk(attempt *self, slab_error *err)
{
    const slab_chunk_read *chunk = self->chunk;
    size_t count = (size_t)chunk->elements;
    slab_buf *plain = &self->plain;
    slab_status rc =
        slab_decode_unsized(chunk->pipeline.chain, self->workbuf->data, chunk->location.length,
                            self->limit, self->workbuf, plain, err);
    self->too_small = rc == SLAB_ERR_BUDGET;
    SLAB_TRY(rc);
    if (chunk->part_read->part->layout->strings == SLAB_STRINGS_JSON)
        SLAB_TRY(
            slab_strings_json(plain->data, plain->size, count, &self->arena, self->strings, err));
    else
        SLAB_TRY(slab_strings_counted(plain->data, plain->size, count, self->strings, err));
    return store(self, 0, count, err);
}

static slab_status attempt_run(attempt *self, slab_error *err)
{
    const slab_chunk_read *chunk = self->chunk;
    const slab_chunk_location *location = &chunk->location;
    const slab_engine *engine = &chunk->part_read->op->engine;
    bool heap = chunk->part_read->part->layout->strings == SLAB_STRINGS_HEAP;
    uint64_t table = (uint64_t)chunk->elements * sizeof(slab_string);
    uint64_t stored = slab_round_up(location->length + 64, 64);
    /* A growing buffer may be twice what it holds, and a heap is read as well as copied. */
    SLAB_TRY(slab_workbuf_acquire(
        engine->budget, stored + table + (heap ? chunk->needs.scratch : 0),
        2 * self->limit + (heap ? chunk->needs.extra + chunk->pipeline.size : 0), &self->workbuf,
        err));
    self->strings = (slab_string *)(self->workbuf->data + stored);
    self->scratch = self->workbuf->data + stored + table;
    slab_object *object = location->opened->object;
    slab_status rc =
        slab_object_read(object, location->offset, location->length, self->workbuf->data, err);
    if (rc == SLAB_OK)
        rc = location->opened->remote ? slab_zarr_check_fetched(chunk->part_read, object, err)
                                      : slab_object_unchanged(object, err);
    if (rc == SLAB_OK) rc = heap ? from_heap(self, err) : from_chunk(self, err);
    if (rc == SLAB_OK) slab_count(engine->counters, SLAB_COUNT_BYTES_DECODED, self->plain.size);
    slab_buf_release(&self->plain);
    slab_arena_release(&self->arena);
    slab_workbuf_release(self->workbuf);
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
    if (chunk->part_read->part->layout->strings == SLAB_STRINGS_HEAP)
        limit = SLAB_MIN(slab_chunk_budget(chunk) / 8, LARGEST_HEAP_BATCH);
    if (purpose == SLAB_READ_EXPLAIN) {
        slab_explain_add(chunk->location.opened, 1, stored, chunk->pipeline.size,
                         slab_workbuf_cost(stored + chunk->pipeline.size, 2 * limit));
        return SLAB_OK;
    }
    for (;; limit *= 2) {
        attempt self = {.chunk = chunk, .limit = limit};
        slab_status rc = attempt_run(&self, err);
        if (!self.too_small) return rc;
    }
}
