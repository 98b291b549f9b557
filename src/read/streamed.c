#include "read/streamed.h"

#include "base/checked.h"
#include "codec/stream.h"
#include "read/explain.h"
#include "read/revalidate.h"

/* The size of the pieces that streamed chunks are decoded and cached in. */
#define PIECE ((uint64_t)1 << 20)
/* Stored bytes to fetch at a time. */
#define LOCAL_FETCH (256 * SLAB_KIB)

typedef struct stream_read {
    slab_chunk_read *chunk;
    const slab_engine *engine;
    slab_revalidator revalidator;
    uint64_t piece; /* decoded bytes, a whole number of elements */
    size_t fetch;
    uint64_t memory; /* of the decoder; 0 until the chunk's first bytes have been seen */
    slab_workbuf *workbuf;
    slab_stream *stream;
    uint64_t position; /* of the stream */
} stream_read;

uint64_t slab_streamed_cost(const slab_chunk_pipeline *pipeline, const uint8_t *head, size_t got)
{
    return slab_workbuf_cost(PIECE, slab_stream_memory(pipeline, head, got, LOCAL_FETCH));
}

static slab_status fetch(void *arg, uint64_t offset, size_t size, void *out, slab_error *err)
{
    stream_read *self = arg;
    const slab_chunk_location *location = &self->chunk->location;
    SLAB_TRY(slab_object_read(location->opened->object, location->offset + offset, size, out, err));
    return slab_revalidator_fetched(&self->revalidator, err);
}

static slab_status inspect_head(stream_read *self, slab_error *err)
{
    uint8_t head[SLAB_STREAM_HEAD];
    size_t got;
    SLAB_TRY(slab_chunk_location_head(&self->chunk->location, sizeof head, head, &got, err));
    /* A remote chunk is fetched in long ranges, which the store splits, if there is room. */
    const slab_open_object *opened = self->chunk->location.opened;
    uint64_t share = slab_budget_limit(self->engine->budget) / 4;
    for (self->fetch = opened->remote ? 4 * opened->costs.request : LOCAL_FETCH;;
         self->fetch /= 2) {
        self->memory = slab_stream_memory(&self->chunk->pipeline, head, got, self->fetch);
        if (self->memory <= share || self->fetch <= LOCAL_FETCH) return SLAB_OK;
    }
}

static void stop(stream_read *self)
{
    slab_stream_close(self->stream);
    slab_workbuf_release(self->workbuf);
    self->stream = NULL;
    self->workbuf = NULL;
    self->position = 0;
}

static uint64_t piece_size(const stream_read *self, uint64_t at)
{
    return SLAB_MIN(self->piece, self->chunk->pipeline.size - at);
}

/* The last position to decode. A read of the array's last element goes on through any overhang,
 * since the stream's checksum and length are known only at its end. */
static int64_t last_needed(const slab_chunk_read *chunk)
{
    int64_t last = chunk->nest.at + chunk->nest.loops[0].reach;
    return last < chunk->last_within ? last : chunk->elements - 1;
}

/* The first piece from `at` on that is needed; the chunk's size if none is. */
static uint64_t next_piece(const stream_read *self, uint64_t at)
{
    uint64_t item = self->chunk->part_read->converter.from.size;
    int64_t next = slab_loop_nest_next(&self->chunk->nest, (int64_t)(at / item));
    if (next < 0 && (int64_t)(at / item) <= last_needed(self->chunk))
        next = last_needed(self->chunk);
    return next < 0 ? self->chunk->pipeline.size
                    : (uint64_t)next * item / self->piece * self->piece;
}

/* Decodes up to the end of the piece at `at`, which is then in the workbuf. */
static slab_status advance(stream_read *self, uint64_t at, slab_error *err)
{
    const slab_chunk_read *chunk = self->chunk;
    if (!self->stream) {
        slab_stream_input input = {fetch, self, chunk->location.length, self->fetch};
        SLAB_TRY(slab_stream_open(&chunk->pipeline, &input, self->memory, &self->stream, err));
    }
    while (self->position <= at) {
        uint64_t size = piece_size(self, self->position);
        SLAB_TRY(slab_check_cancel(err));
        SLAB_TRY(slab_stream_read(self->stream, self->workbuf->data, size, err));
        slab_count(self->engine->counters, SLAB_COUNT_BYTES_DECODED, size);
        self->position += size;
    }
    /* The last piece is cached only after this, so a whole read never skips the checks. */
    return self->position == chunk->pipeline.size ? slab_stream_finish(self->stream, err) : SLAB_OK;
}

static bool unit_at(const stream_read *self, uint64_t at, slab_cache_key *unit)
{
    return self->revalidator.usable && !self->chunk->needs.verified &&
           at < self->chunk->pipeline.size &&
           slab_chunk_cache_key(self->chunk, at, piece_size(self, at), unit);
}

/* Ends with a hit, or with memory to decode in. Once the stream is under way it does not stop to
 * wait, since it would have to start again from the front. */
static slab_status prepare(stream_read *self, uint64_t at, slab_cache_ref *ref, slab_error *err)
{
    slab_cache_key unit;
    bool cached = unit_at(self, at, &unit);
    for (;;) {
        if (cached) slab_revalidator_find(&self->revalidator, &unit, false, NULL, ref);
        if (ref->outcome == SLAB_CACHE_BYPASS) {
            if (!self->memory) SLAB_TRY(inspect_head(self, err));
            if (!self->workbuf)
                SLAB_TRY(slab_workbuf_acquire(self->engine->budget, self->piece, self->memory,
                                              &self->workbuf, err));
            if (cached)
                slab_revalidator_find(&self->revalidator, &unit, true, self->workbuf->data, ref);
        }
        if (ref->outcome != SLAB_CACHE_BUSY) return SLAB_OK;
        slab_cache_release(self->engine->cache, ref);
        if (self->stream) return SLAB_OK;
        stop(self);
        SLAB_TRY(slab_revalidator_refresh(&self->revalidator, &unit, err));
    }
}

/* Claims the next piece before this one is published, so that a waiter cannot overtake the stream
 * and start a second. */
static void claim_ahead(stream_read *self, uint64_t at, slab_cache_ref *ref)
{
    slab_cache_key unit;
    if (!unit_at(self, at, &unit)) return;
    slab_revalidator_find(&self->revalidator, &unit, true, self->workbuf->data, ref);
    if (ref->outcome != SLAB_CACHE_CLAIMED) slab_cache_release(self->engine->cache, ref);
}

static slab_status read_pieces(stream_read *self, slab_cache_ref *now, slab_cache_ref *ahead,
                               slab_error *err)
{
    const slab_chunk_read *chunk = self->chunk;
    uint64_t end = chunk->pipeline.size;
    for (uint64_t at = next_piece(self, 0), next; at < end; at = next) {
        uint64_t size = piece_size(self, at);
        next = next_piece(self, at + size);
        if (now->outcome != SLAB_CACHE_CLAIMED) SLAB_TRY(prepare(self, at, now, err));
        if (now->outcome == SLAB_CACHE_HIT) {
            SLAB_TRY(slab_chunk_store_hit(chunk, now, at, err));
        } else {
            if (now->outcome == SLAB_CACHE_CLAIMED) claim_ahead(self, next, ahead);
            SLAB_TRY(advance(self, at, err));
            slab_decoded view = {self->workbuf->data, size, 0};
            slab_revalidator_publish(&self->revalidator, now, &view, size, NULL);
            SLAB_TRY(slab_chunk_store(chunk, view, at, size, err));
        }
        slab_cache_release(self->engine->cache, now);
        *now = *ahead;
        *ahead = (slab_cache_ref){0};
    }
    return chunk->needs.verified && self->position < end ? advance(self, end - 1, err) : SLAB_OK;
}

static slab_status explain(stream_read *self, slab_error *err)
{
    const slab_chunk_read *chunk = self->chunk;
    SLAB_TRY(inspect_head(self, err));
    uint64_t last = (uint64_t)last_needed(chunk);
    uint64_t decoded =
        slab_round_up((last + 1) * chunk->part_read->converter.from.size, self->piece);
    if (chunk->needs.verified || decoded > chunk->pipeline.size) decoded = chunk->pipeline.size;
    /* How much of the stored bytes a prefix takes is known only by decoding it. */
    double share = (double)decoded / (double)chunk->pipeline.size;
    uint64_t fetched =
        slab_round_up((uint64_t)(share * (double)chunk->location.length), self->fetch);
    slab_explain_add(chunk->location.opened, 1 + fetched / self->fetch,
                     SLAB_STREAM_HEAD + SLAB_MIN(fetched, chunk->location.length), decoded,
                     slab_workbuf_cost(self->piece, self->memory));
    return SLAB_OK;
}

/* Pieces are cached before the end of the stream can show them to be corrupt. */
static void forget_pieces(const stream_read *self)
{
    slab_cache_key unit;
    for (uint64_t at = 0; unit_at(self, at, &unit); at += self->piece)
        slab_cache_forget(self->engine->cache, &unit);
}

slab_status slab_streamed_read(slab_chunk_read *chunk, slab_error *err)
{
    uint64_t item = chunk->part_read->converter.from.size;
    stream_read self = {.chunk = chunk,
                        .engine = &chunk->part_read->op->engine,
                        .piece = SLAB_MAX(PIECE / item, 1) * item};
    slab_revalidator_init(&self.revalidator, chunk->location.opened);
    if (chunk->part_read->op->purpose == SLAB_READ_EXPLAIN) return explain(&self, err);
    slab_cache_ref now = {0}, ahead = {0};
    slab_status rc = read_pieces(&self, &now, &ahead, err);
    slab_cache_release(self.engine->cache, &now);
    slab_cache_release(self.engine->cache, &ahead);
    stop(&self);
    if (rc == SLAB_ERR_FORMAT) forget_pieces(&self);
    return rc;
}
