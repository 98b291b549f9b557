/* A large compressed chunk, decoded front to back in pieces and only as far as it is needed. The
 * pieces are its cache units. */
#include "read/plan.h"

#include "base/checked.h"
#include "codec/stream.h"

/* Stored bytes to fetch at a time. */
#define LOCAL_FETCH (256 * SLAB_KIB)

typedef struct flow {
    slab_chunk_read *chunk;
    const slab_engine *engine;
    slab_revalidator probe;
    uint64_t piece; /* decoded bytes, a whole number of elements */
    size_t fetch;
    uint64_t memory; /* of the decoder; 0 until the chunk's first bytes have been seen */
    slab_workbuf *space;
    slab_stream *stream;
    uint64_t position; /* of the stream */
} flow;

uint64_t slab_streamed_cost(const slab_chunk_pipeline *coding, const uint8_t *head, size_t got)
{
    return slab_workbuf_cost(SLAB_STREAM_PIECE, slab_stream_memory(coding, head, got, LOCAL_FETCH));
}

static slab_status fetch(void *arg, uint64_t offset, size_t size, void *out, slab_error *err)
{
    flow *f = arg;
    const slab_chunk_location *place = &f->chunk->place;
    SLAB_TRY(slab_object_read(place->handle->object, place->offset + offset, size, out, err));
    return slab_revalidator_fetched(&f->probe, err);
}

static slab_status size_up(flow *f, slab_error *err)
{
    uint8_t head[SLAB_STREAM_HEAD];
    size_t got;
    SLAB_TRY(slab_chunk_location_head(&f->chunk->place, sizeof head, head, &got, err));
    /* A remote chunk is fetched in long ranges, which the store splits, if there is room. */
    const slab_open_object *handle = f->chunk->place.handle;
    uint64_t share = slab_budget_limit(f->engine->budget) / 4;
    for (f->fetch = handle->remote ? 4 * handle->costs.request : LOCAL_FETCH;; f->fetch /= 2) {
        f->memory = slab_stream_memory(&f->chunk->coding, head, got, f->fetch);
        if (f->memory <= share || f->fetch <= LOCAL_FETCH) return SLAB_OK;
    }
}

static void stop(flow *f)
{
    slab_stream_close(f->stream);
    slab_workbuf_release(f->space);
    f->stream = NULL;
    f->space = NULL;
    f->position = 0;
}

static uint64_t piece_size(const flow *f, uint64_t at)
{
    return SLAB_MIN(f->piece, f->chunk->coding.size - at);
}

/* The last position to decode. A read of the array's last element goes on through any overhang,
 * since the stream's checksum and length are known only at its end. */
static int64_t last_needed(const slab_chunk_read *chunk)
{
    int64_t last = chunk->walk.at + chunk->walk.loops[0].reach;
    return last < chunk->last_within ? last : chunk->elements - 1;
}

/* The first piece from `at` on that is needed; the chunk's size if none is. */
static uint64_t next_piece(const flow *f, uint64_t at)
{
    uint64_t item = f->chunk->site->converter.from.size;
    int64_t next = slab_loop_nest_next(&f->chunk->walk, (int64_t)(at / item));
    if (next < 0 && (int64_t)(at / item) <= last_needed(f->chunk)) next = last_needed(f->chunk);
    return next < 0 ? f->chunk->coding.size : (uint64_t)next * item / f->piece * f->piece;
}

/* Decodes up to the end of the piece at `at`, which is then in the space. */
static slab_status advance(flow *f, uint64_t at, slab_error *err)
{
    const slab_chunk_read *chunk = f->chunk;
    if (!f->stream) {
        slab_stream_input input = {fetch, f, chunk->place.length, f->fetch};
        SLAB_TRY(slab_stream_open(&chunk->coding, &input, f->memory, &f->stream, err));
    }
    while (f->position <= at) {
        uint64_t size = piece_size(f, f->position);
        SLAB_TRY(slab_check_cancel(err));
        SLAB_TRY(slab_stream_read(f->stream, f->space->data, size, err));
        slab_count(f->engine->counters, SLAB_COUNT_BYTES_DECODED, size);
        f->position += size;
    }
    /* The last piece is cached only after this, so a whole read never skips the checks. */
    return f->position == chunk->coding.size ? slab_stream_finish(f->stream, err) : SLAB_OK;
}

static bool unit_at(const flow *f, uint64_t at, slab_cache_key *unit)
{
    return f->probe.usable && !f->chunk->needs.verified && at < f->chunk->coding.size &&
           slab_chunk_unit(f->chunk, at, piece_size(f, at), unit);
}

/* Ends with a hit, or with memory to decode in. Once the stream is under way it does not stop to
 * wait, since it would have to start again from the front. */
static slab_status prepare(flow *f, uint64_t at, slab_cache_ref *ref, slab_error *err)
{
    slab_cache_key unit;
    bool cached = unit_at(f, at, &unit);
    for (;;) {
        if (cached) slab_revalidator_find(&f->probe, &unit, false, NULL, ref);
        if (ref->outcome == SLAB_CACHE_BYPASS) {
            if (!f->memory) SLAB_TRY(size_up(f, err));
            if (!f->space)
                SLAB_TRY(
                    slab_workbuf_acquire(f->engine->budget, f->piece, f->memory, &f->space, err));
            if (cached) slab_revalidator_find(&f->probe, &unit, true, f->space->data, ref);
        }
        if (ref->outcome != SLAB_CACHE_BUSY) return SLAB_OK;
        slab_cache_release(f->engine->cache, ref);
        if (f->stream) return SLAB_OK;
        stop(f);
        SLAB_TRY(slab_revalidator_refresh(&f->probe, &unit, err));
    }
}

/* Claims the next piece before this one is published, so that a waiter cannot overtake the stream
 * and start a second. */
static void claim_ahead(flow *f, uint64_t at, slab_cache_ref *ref)
{
    slab_cache_key unit;
    if (!unit_at(f, at, &unit)) return;
    slab_revalidator_find(&f->probe, &unit, true, f->space->data, ref);
    if (ref->outcome != SLAB_CACHE_CLAIMED) slab_cache_release(f->engine->cache, ref);
}

static slab_status read_pieces(flow *f, slab_cache_ref *now, slab_cache_ref *ahead, slab_error *err)
{
    const slab_chunk_read *chunk = f->chunk;
    uint64_t end = chunk->coding.size;
    for (uint64_t at = next_piece(f, 0), next; at < end; at = next) {
        uint64_t size = piece_size(f, at);
        next = next_piece(f, at + size);
        if (now->outcome != SLAB_CACHE_CLAIMED) SLAB_TRY(prepare(f, at, now, err));
        if (now->outcome == SLAB_CACHE_HIT) {
            SLAB_TRY(slab_chunk_store_hit(chunk, now, at, err));
        } else {
            if (now->outcome == SLAB_CACHE_CLAIMED) claim_ahead(f, next, ahead);
            SLAB_TRY(advance(f, at, err));
            slab_decoded view = {f->space->data, size, 0};
            slab_revalidator_publish(&f->probe, now, &view, size, NULL);
            SLAB_TRY(slab_chunk_store(chunk, view, at, size, err));
        }
        slab_cache_release(f->engine->cache, now);
        *now = *ahead;
        *ahead = (slab_cache_ref){0};
    }
    return chunk->needs.verified && f->position < end ? advance(f, end - 1, err) : SLAB_OK;
}

static slab_status explain(flow *f, slab_error *err)
{
    const slab_chunk_read *chunk = f->chunk;
    SLAB_TRY(size_up(f, err));
    uint64_t last = (uint64_t)last_needed(chunk);
    uint64_t decoded = slab_round_up((last + 1) * chunk->site->converter.from.size, f->piece);
    if (chunk->needs.verified || decoded > chunk->coding.size) decoded = chunk->coding.size;
    /* How much of the stored bytes a prefix takes is known only by decoding it. */
    double share = (double)decoded / (double)chunk->coding.size;
    uint64_t fetched = slab_round_up((uint64_t)(share * (double)chunk->place.length), f->fetch);
    slab_tally(chunk->place.handle, 1 + fetched / f->fetch,
               SLAB_STREAM_HEAD + SLAB_MIN(fetched, chunk->place.length), decoded,
               slab_workbuf_cost(f->piece, f->memory));
    return SLAB_OK;
}

/* Pieces are cached before the end of the stream can show them to be corrupt. */
static void forget_pieces(const flow *f)
{
    slab_cache_key unit;
    for (uint64_t at = 0; unit_at(f, at, &unit); at += f->piece)
        slab_cache_forget(f->engine->cache, &unit);
}

slab_status slab_streamed_read(slab_chunk_read *chunk, slab_error *err)
{
    uint64_t item = chunk->site->converter.from.size;
    flow f = {.chunk = chunk,
              .engine = &chunk->site->reading->engine,
              .piece = SLAB_MAX(SLAB_STREAM_PIECE / item, 1) * item};
    slab_revalidator_init(&f.probe, chunk->place.handle);
    if (chunk->site->reading->purpose == SLAB_TO_EXPLAIN) return explain(&f, err);
    slab_cache_ref now = {0}, ahead = {0};
    slab_status rc = read_pieces(&f, &now, &ahead, err);
    slab_cache_release(f.engine->cache, &now);
    slab_cache_release(f.engine->cache, &ahead);
    stop(&f);
    if (rc == SLAB_ERR_FORMAT) forget_pieces(&f);
    return rc;
}
