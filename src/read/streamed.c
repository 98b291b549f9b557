#include "read/streamed.h"

#include "base/checked.h"
#include "base/mem.h"
#include "read/piece_decoder.h"

/* A digest passes through the buffer of one piece, which holds at least this much. */
#define LARGEST_DIGEST (512 * SLAB_KIB)

typedef struct stream_read {
    slab_piece_decoder decoder;
    slab_chunk_read *chunk;
    slab_cache *cache;
    uint64_t size;
    /* Whether there is a checksum and, if so, each piece's hash. NULL if it cannot be cached. */
    uint64_t *digest;
    size_t digest_size;
    slab_cache_ref digest_ref; /* CLAIMED while this task makes the digest */
    bool checks_pieces;        /* a piece can be trusted without the end of the stream */
    slab_hash spill_key;
    bool use_spill;
} stream_read;

/* The last position to decode. A read of the array's last element goes on through any overhang,
 * since the stream's length is known only at its end. */
static int64_t last_needed(const slab_chunk_read *chunk)
{
    int64_t last = chunk->nest.at + chunk->nest.loops[0].reach;
    return last < chunk->last_within ? last : chunk->elements - 1;
}

static uint64_t prefix_needed(const stream_read *self)
{
    uint64_t end = (uint64_t)(last_needed(self->chunk) + 1) * slab_chunk_item_size(self->chunk);
    return SLAB_MIN(slab_round_up(end, self->decoder.piece), self->size);
}

/* The first piece from `at` on that is needed; the chunk's size if none is. */
static uint64_t next_piece(const stream_read *self, uint64_t at)
{
    uint64_t item = slab_chunk_item_size(self->chunk), piece = self->decoder.piece;
    int64_t next = slab_loop_nest_next(&self->chunk->nest, (int64_t)(at / item));
    if (next < 0 && (int64_t)(at / item) <= last_needed(self->chunk))
        next = last_needed(self->chunk);
    return next < 0 ? self->size : (uint64_t)next * item / piece * piece;
}

static uint64_t *hash_of_piece(const stream_read *self, uint64_t at)
{
    return &self->digest[1 + at / self->decoder.piece];
}

static bool piece_key(const stream_read *self, uint64_t at, slab_cache_key *unit)
{
    if (!self->digest || at >= self->size ||
        !slab_chunk_cache_key(self->chunk, at, slab_piece_decoder_size(&self->decoder, at), unit))
        return false;
    unit->key = slab_hash_more(unit->key, hash_of_piece(self, at), sizeof(uint64_t));
    return true;
}

/* Decodes the piece at `at`, and notes its hash or compares it. */
static slab_status decode_piece(stream_read *self, uint64_t at, slab_decoded *view, slab_error *err)
{
    SLAB_TRY(slab_piece_decoder_advance(&self->decoder, at, err));
    *view =
        (slab_decoded){self->decoder.workbuf->data, slab_piece_decoder_size(&self->decoder, at), 0};
    bool noting = self->digest_ref.outcome == SLAB_CACHE_CLAIMED;
    if (!noting && !(self->digest && self->digest[0])) return SLAB_OK;
    uint64_t hash = slab_hash_of(view->data, view->size).low;
    if (noting) *hash_of_piece(self, at) = hash;
    if (hash == *hash_of_piece(self, at)) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_FORMAT,
                     "it is corrupt: it differs from when its checksum passed");
}

static void claim(stream_read *self, slab_cache_key *unit, slab_cache_ref *ref)
{
    slab_piece_decoder *decoder = &self->decoder;
    uint8_t *spare = decoder->has_spare ? decoder->workbuf->data + decoder->piece : NULL;
    slab_revalidator_find(&decoder->revalidator, unit, true, spare, ref);
}

/* Ends with a hit, or with memory to decode in. `unit` may be NULL. Once the stream is under way it
 * does not stop to wait, since it would have to start again from the front. */
static slab_status find(stream_read *self, slab_cache_key *unit, slab_cache_ref *ref,
                        slab_error *err)
{
    slab_piece_decoder *decoder = &self->decoder;
    for (;;) {
        if (unit) slab_revalidator_find(&decoder->revalidator, unit, false, NULL, ref);
        if (ref->outcome == SLAB_CACHE_BYPASS) {
            SLAB_TRY(slab_piece_decoder_acquire(decoder, err));
            if (unit) claim(self, unit, ref);
        }
        if (ref->outcome != SLAB_CACHE_BUSY) return SLAB_OK;
        slab_cache_release(self->cache, ref);
        if (decoder->stream) return SLAB_OK;
        slab_piece_decoder_stop(decoder);
        SLAB_TRY(slab_revalidator_refresh(&decoder->revalidator, unit, err));
    }
}

/* ---- The digest ---- */

static void publish_digest(stream_read *self)
{
    if (self->digest_ref.outcome != SLAB_CACHE_CLAIMED || !self->digest) return;
    self->digest[0] = self->decoder.has_checksum;
    slab_decoded view = {(const uint8_t *)self->digest, self->digest_size, 0};
    slab_revalidator_publish(&self->decoder.revalidator, &self->digest_ref, &view, view.size, NULL);
    slab_cache_release(self->cache, &self->digest_ref);
}

static slab_status find_digest(stream_read *self, slab_error *err)
{
    self->digest_size = (2 + (self->size - 1) / self->decoder.piece) * sizeof(uint64_t);
    if (self->decoder.revalidator.usable && self->digest_size <= LARGEST_DIGEST &&
        !(self->digest = slab_calloc(1, self->digest_size)))
        return slab_fail_memory(err);
    slab_cache_key unit = {.key = slab_chunk_hash(self->chunk, self->decoder.piece, 0),
                           .class = SLAB_CACHE_SHARED_INDEX,
                           .size = self->digest_size};
    SLAB_TRY(find(self, self->digest ? &unit : NULL, &self->digest_ref, err));
    bool hit = self->digest && self->digest_ref.outcome == SLAB_CACHE_HIT;
    self->checks_pieces = hit || !self->decoder.has_checksum;
    if (hit) {
        memcpy(self->digest, self->digest_ref.data, self->digest_size);
        slab_cache_release(self->cache, &self->digest_ref);
    } else if (self->checks_pieces) {
        publish_digest(self);
    }
    return SLAB_OK;
}

/* ---- From the source ---- */

/* Before decoding up to `end`: whether so much of this chunk has been decoded in vain that a
 * temporary file is the better way. */
static bool prefers_spill(stream_read *self, uint64_t end)
{
    const slab_chunk_read *chunk = self->chunk;
    const slab_read_op *op = chunk->part_read->op;
    const slab_revalidator *revalidator = &self->decoder.revalidator;
    uint64_t selected = slab_chunk_item_size(chunk);
    for (int d = 0; d < chunk->nest.depth; d++) selected *= (uint64_t)chunk->nest.loops[d].count;
    if (op->purpose != SLAB_READ_VALUES || !revalidator->usable || !revalidator->known ||
        selected > self->size / 2 ||
        self->size <= slab_budget_limit(slab_budget_root(op->engine.budget)) / 4)
        return false;
    const slab_version *version = &revalidator->stamp.version;
    slab_hash key = slab_chunk_hash(chunk, version->size, UINT64_MAX);
    self->spill_key =
        version->tag[0]
            ? slab_hash_more(key, version->tag, strlen(version->tag))
            : slab_hash_more(key, &chunk->part_read->request->manifest->opened_at, sizeof(double));
    slab_spills *spills = slab_cache_spills(self->cache);
    uint64_t wasted =
        slab_spills_count_waste(spills, self->spill_key, end - SLAB_MIN(selected, end));
    return self->use_spill = wasted >= self->size / 2;
}

/* Decodes the whole stream. Copies it to `*spill` unless that is NULL, as it becomes on failing. */
static slab_status read_all(stream_read *self, slab_spill **spill, slab_error *err)
{
    for (uint64_t at = 0; at < self->size; at += self->decoder.piece) {
        slab_decoded view;
        SLAB_TRY(decode_piece(self, at, &view, err));
        if (*spill && !slab_spill_write(*spill, at, view.data, view.size)) {
            slab_spill_release(*spill);
            *spill = NULL;
        }
        if (next_piece(self, at) != at) continue;
        SLAB_TRY(slab_chunk_store(self->chunk, view, at, view.size, err));
        slab_cache_key unit;
        slab_cache_ref ref = {0};
        if (self->digest_ref.outcome != SLAB_CACHE_CLAIMED || !piece_key(self, at, &unit)) continue;
        claim(self, &unit, &ref);
        slab_revalidator_publish(&self->decoder.revalidator, &ref, &view, view.size, NULL);
        slab_cache_release(self->cache, &ref);
    }
    publish_digest(self);
    return SLAB_OK;
}

/* Takes the needed pieces from the cache, or decodes as far as the last. The next piece is claimed
 * before this one is published, so that a waiter cannot overtake the stream and start a second. */
static slab_status read_needed(stream_read *self, slab_cache_ref *now, slab_cache_ref *ahead,
                               slab_error *err)
{
    for (uint64_t at = next_piece(self, 0), next; at < self->size; at = next) {
        slab_cache_key unit;
        next = next_piece(self, at + slab_piece_decoder_size(&self->decoder, at));
        if (now->outcome != SLAB_CACHE_CLAIMED)
            SLAB_TRY(find(self, piece_key(self, at, &unit) ? &unit : NULL, now, err));
        if (now->outcome == SLAB_CACHE_HIT) {
            SLAB_TRY(slab_chunk_store_hit(self->chunk, now, at, err));
        } else {
            if (!self->decoder.stream && prefers_spill(self, prefix_needed(self))) return SLAB_OK;
            if (now->outcome == SLAB_CACHE_CLAIMED && piece_key(self, next, &unit))
                claim(self, &unit, ahead);
            if (ahead->outcome != SLAB_CACHE_CLAIMED) slab_cache_release(self->cache, ahead);
            slab_decoded view;
            SLAB_TRY(decode_piece(self, at, &view, err));
            slab_revalidator_publish(&self->decoder.revalidator, now, &view, view.size, NULL);
            SLAB_TRY(slab_chunk_store(self->chunk, view, at, view.size, err));
        }
        slab_cache_release(self->cache, now);
        *now = *ahead;
        *ahead = (slab_cache_ref){0};
    }
    return SLAB_OK;
}

/* Without a checksum, pieces are cached before the rest of the stream can prove corrupt. */
static void forget_pieces(const stream_read *self)
{
    slab_cache_key unit;
    for (uint64_t at = 0; piece_key(self, at, &unit); at += self->decoder.piece)
        slab_cache_forget(self->cache, &unit);
}

/* ---- Through a temporary file ---- */

static slab_status read_spill(const stream_read *self, const slab_spill *spill, slab_error *err)
{
    const slab_chunk_read *chunk = self->chunk;
    uint8_t *buffer = self->decoder.workbuf->data;
    int64_t item = (int64_t)slab_chunk_item_size(chunk),
            longest = (int64_t)self->decoder.piece / item;
    int64_t gap = (int64_t)slab_store_costs_of("/").gap / item;
    for (int64_t from = chunk->nest.at; from >= 0;) {
        slab_interval run = slab_loop_nest_interval(&chunk->nest, from, gap, longest);
        uint64_t at = (uint64_t)(run.from * item), size = (uint64_t)((run.to - run.from) * item);
        SLAB_TRY(slab_check_cancel(err));
        SLAB_TRY(slab_spill_read(spill, at, buffer, size, err));
        SLAB_TRY(slab_chunk_store(chunk, (slab_decoded){buffer, size, 0}, at, size, err));
        from = slab_loop_nest_next(&chunk->nest, run.to);
    }
    return SLAB_OK;
}

/* One task makes the file while the others wait. The caller releases `ref` and `*spill`. */
static slab_status read_through_spill(stream_read *self, slab_cache_ref *ref, slab_spill **spill,
                                      slab_error *err)
{
    slab_spills *spills = slab_cache_spills(self->cache);
    slab_cache_key unit = {.key = self->spill_key, .class = SLAB_CACHE_INDEX};
    if (!(*spill = slab_spills_find(spills, unit.key))) {
        SLAB_TRY(find(self, &unit, ref, err));
        *spill = slab_spills_find(spills, unit.key);
    }
    if (*spill) {
        slab_cache_release(self->cache, ref);
        return read_spill(self, *spill, err);
    }
    *spill = slab_spill_new(self->size);
    if (!*spill) slab_cache_release(self->cache, ref);
    SLAB_TRY(read_all(self, spill, err));
    if (*spill) slab_spills_add(spills, unit.key, *spill);
    return SLAB_OK;
}

static slab_status read_stream(stream_read *self, slab_error *err)
{
    SLAB_TRY(find_digest(self, err));
    slab_cache_ref now = {0}, ahead = {0};
    slab_spill *spill = NULL;
    slab_status rc = SLAB_OK;
    if (self->checks_pieces)
        rc = read_needed(self, &now, &ahead, err);
    else if (!prefers_spill(self, self->size))
        rc = read_all(self, &spill, err);
    slab_cache_release(self->cache, &now);
    slab_cache_release(self->cache, &ahead);
    slab_cache_release(self->cache, &self->digest_ref);
    if (rc == SLAB_OK && self->use_spill) rc = read_through_spill(self, &now, &spill, err);
    slab_cache_release(self->cache, &now);
    slab_spill_release(spill);
    return rc;
}

slab_status slab_streamed_read(slab_chunk_read *chunk, slab_error *err)
{
    const slab_read_op *op = chunk->part_read->op;
    stream_read self = {.chunk = chunk, .cache = op->engine.cache, .size = chunk->pipeline.size};
    slab_piece_decoder_init(&self.decoder, chunk);
    if (op->purpose == SLAB_READ_EXPLAIN) {
        SLAB_TRY(slab_piece_decoder_inspect(&self.decoder, err));
        slab_piece_decoder_explain(&self.decoder,
                                   self.decoder.has_checksum ? self.size : prefix_needed(&self));
        return SLAB_OK;
    }
    slab_status rc = read_stream(&self, err);
    slab_piece_decoder_stop(&self.decoder);
    if (rc == SLAB_ERR_FORMAT && !self.decoder.has_checksum) forget_pieces(&self);
    slab_free(self.digest);
    return rc;
}
