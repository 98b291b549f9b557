#include "read/piece_decoder.h"

#include "base/checked.h"
#include "codec/stream.h"
#include "read/explain.h"

#define PIECE ((uint64_t)1 << 20)
/* Stored bytes to fetch at a time. */
#define LOCAL_FETCH (256 * SLAB_KIB)

uint64_t slab_piece_decoder_cost(const slab_chunk_pipeline *pipeline)
{
    return slab_workbuf_cost(PIECE, slab_stream_memory(pipeline, NULL, 0, LOCAL_FETCH));
}

void slab_piece_decoder_init(slab_piece_decoder *self, slab_chunk_read *chunk)
{
    uint64_t item = slab_chunk_item_size(chunk);
    *self = (slab_piece_decoder){.chunk = chunk, .piece = SLAB_MAX(PIECE / item, 1) * item};
    slab_revalidator_init(&self->revalidator, chunk->location.opened);
}

uint64_t slab_piece_decoder_size(const slab_piece_decoder *self, uint64_t at)
{
    return SLAB_MIN(self->piece, self->chunk->pipeline.size - at);
}

slab_status slab_piece_decoder_inspect(slab_piece_decoder *self, slab_error *err)
{
    if (self->memory) return SLAB_OK;
    slab_chunk_read *chunk = self->chunk;
    uint8_t head[SLAB_STREAM_HEAD];
    size_t got;
    SLAB_TRY(slab_chunk_location_head(&chunk->location, sizeof head, head, &got, err));
    SLAB_TRY(slab_revalidator_fetched(&self->revalidator, err));
    self->has_checksum = slab_stream_has_checksum(&chunk->pipeline, head, got);
    /* A remote chunk is fetched in long ranges, which the store splits, if there is room. */
    const slab_open_object *opened = chunk->location.opened;
    uint64_t budget = slab_chunk_budget(chunk);
    for (self->fetch = opened->remote ? 4 * opened->costs.request : LOCAL_FETCH;;
         self->fetch /= 2) {
        self->memory = slab_stream_memory(&chunk->pipeline, head, got, self->fetch);
        if (self->memory <= budget / 4 || self->fetch <= LOCAL_FETCH) break;
    }
    self->has_spare =
        chunk->part_read->op->caching && slab_workbuf_cost(2 * self->piece, self->memory) <= budget;
    return SLAB_OK;
}

static uint64_t workbuf_size(const slab_piece_decoder *self)
{
    return self->has_spare ? 2 * self->piece : self->piece;
}

slab_status slab_piece_decoder_acquire(slab_piece_decoder *self, slab_error *err)
{
    if (self->workbuf) return SLAB_OK;
    SLAB_TRY(slab_piece_decoder_inspect(self, err));
    return slab_workbuf_acquire(self->chunk->part_read->op->engine.budget, workbuf_size(self),
                                self->memory, &self->workbuf, err);
}

static slab_status fetch(void *arg, uint64_t offset, size_t size, void *out, slab_error *err)
{
    slab_piece_decoder *self = arg;
    const slab_chunk_location *location = &self->chunk->location;
    SLAB_TRY(slab_object_read(location->opened->object, location->offset + offset, size, out, err));
    return slab_revalidator_fetched(&self->revalidator, err);
}

slab_status slab_piece_decoder_advance(slab_piece_decoder *self, uint64_t at, slab_error *err)
{
    const slab_chunk_read *chunk = self->chunk;
    if (!self->stream) {
        slab_stream_input input = {fetch, self, chunk->location.length, self->fetch};
        SLAB_TRY(slab_stream_open(&chunk->pipeline, &input, self->memory, &self->stream, err));
    }
    while (self->position <= at) {
        uint64_t size = slab_piece_decoder_size(self, self->position);
        SLAB_TRY(slab_check_cancel(err));
        SLAB_TRY(slab_stream_read(self->stream, self->workbuf->data, size, err));
        slab_count(chunk->part_read->op->engine.counters, SLAB_COUNT_BYTES_DECODED, size);
        self->position += size;
    }
    return self->position == chunk->pipeline.size ? slab_stream_finish(self->stream, err) : SLAB_OK;
}

void slab_piece_decoder_stop(slab_piece_decoder *self)
{
    slab_stream_close(self->stream);
    slab_workbuf_release(self->workbuf);
    self->stream = NULL;
    self->workbuf = NULL;
    self->position = 0;
}

void slab_piece_decoder_explain(const slab_piece_decoder *self, uint64_t end)
{
    const slab_chunk_read *chunk = self->chunk;
    /* How much of the stored bytes a prefix takes is known only by decoding it. */
    double share = (double)end / (double)chunk->pipeline.size;
    uint64_t fetched =
        slab_round_up((uint64_t)(share * (double)chunk->location.length), self->fetch);
    slab_explain_add(chunk->location.opened, 1 + fetched / self->fetch,
                     SLAB_STREAM_HEAD + SLAB_MIN(fetched, chunk->location.length), end,
                     slab_workbuf_cost(workbuf_size(self), self->memory));
}
