/* A stream is a tree of stages, each of which pulls bytes from those nearer the store. Every stage
 * knows exactly how many bytes it gives. A shuffle has one source for each byte of an item: a whole
 * pipeline of its own, which first skips to its plane. */
#include "codec/stream.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/pool.h"
#include "codec/checksum.h"
#include "codec/kernels/kernels.h"
#include "codec/stream_decoder.h"

#include <inttypes.h>

#define MIN_PIECE 16 /* holds one shuffled item */

typedef struct stage {
    slab_stream *stream;
    const slab_codec *codec; /* NULL for the stored bytes */
    uint64_t size;
    uint64_t position;
    struct stage *sources;
    uint32_t source_count;
    bool begun;
    uint8_t *buffer;
    size_t capacity;
    /* Of a checksum. */
    slab_checksum sum;
    uint8_t stored_sum[SLAB_CHECKSUM_SIZE];
    /* Of a compressor. */
    slab_stream_decoder_input input;
    slab_stream_decoder *decoder;
    /* Of a shuffle: the buffer holds `tile_count` items, from item `tile_first`. */
    uint64_t tile_first;
    size_t tile_count;
} stage;

struct slab_stream {
    slab_stream_input input;
    slab_stream_limit limit;
    slab_chain_applied applied;
    const char *failed_codec; /* the codec that a failure arose in, if any */
    bool failed;
    stage root;
};

static slab_status pull(stage *self, uint8_t *out, size_t size, slab_error *err);

static size_t piece_of(size_t piece, uint32_t planes)
{
    return SLAB_MAX(piece / planes, MIN_PIECE);
}

uint64_t slab_stream_memory(const slab_chunk_pipeline *pipeline, const uint8_t *head, size_t got,
                            size_t piece)
{
    slab_chain_applied applied;
    slab_chain_apply(pipeline, &applied);
    uint32_t planes = 1;
    for (int i = 0; i < applied.count; i++) {
        if (applied.steps[i]->id == SLAB_CODEC_SHUFFLE) planes = applied.steps[i]->item_size;
    }
    uint64_t each = applied.count * sizeof(stage);
    for (int i = applied.count - 1; i >= 0; i--) {
        const slab_codec *codec = applied.steps[i];
        if (slab_codec_ops_of(codec)->streams) {
            each += piece_of(piece, planes) +
                    slab_stream_decoder_memory(codec->id, head, got, applied.sizes[i]);
        } else if (codec->at_start && got >= SLAB_CHECKSUM_SIZE) {
            head += SLAB_CHECKSUM_SIZE;
            got -= SLAB_CHECKSUM_SIZE;
        }
    }
    return planes * each + (planes > 1 ? piece_of(piece, 1) : 0) + sizeof(slab_stream);
}

bool slab_stream_has_checksum(const slab_chunk_pipeline *pipeline, const uint8_t *head, size_t got)
{
    slab_chain_applied applied;
    slab_chain_apply(pipeline, &applied);
    for (int i = applied.count - 1; i >= 0; i--) {
        const slab_codec *codec = applied.steps[i];
        const slab_codec_ops *ops = slab_codec_ops_of(codec);
        if (ops->role == SLAB_CODEC_ROLE_CHECKSUM ||
            (ops->streams &&
             slab_stream_decoder_has_checksum(codec->id, head, got, applied.sizes[i])))
            return true;
    }
    return false;
}

/* Notes the stage that first saw a failure. */
static slab_status note_failure(stage *self, slab_status rc)
{
    slab_stream *stream = self->stream;
    if (rc != SLAB_OK && !stream->failed) {
        stream->failed = true;
        stream->failed_codec = self->codec ? slab_codec_ops_of(self->codec)->name : NULL;
    }
    return rc;
}

static slab_status refill(slab_stream_decoder_input *input, slab_error *err)
{
    stage *self = input->arg, *source = self->sources;
    input->data = self->buffer;
    input->size = SLAB_MIN(self->capacity, source->size - source->position);
    return pull(source, self->buffer, input->size, err);
}

/* Builds the stage that undoes step `index`, one of `planes` alike. */
static slab_status build(slab_stream *stream, stage *self, int index, uint32_t planes,
                         slab_error *err)
{
    const slab_chain_applied *applied = &stream->applied;
    slab_stream_limit *limit = &stream->limit;
    self->stream = stream;
    self->size = stream->input.size;
    if (index == applied->count) return SLAB_OK;

    self->codec = applied->steps[index];
    slab_codec_role role = slab_codec_ops_of(self->codec)->role;
    uint32_t count = role == SLAB_CODEC_ROLE_SHUFFLE ? self->codec->item_size : 1;
    self->sources = slab_stream_limit_alloc(limit, count * sizeof(stage));
    if (!self->sources) return slab_stream_limit_fail(limit, err);
    memset(self->sources, 0, count * sizeof(stage));
    self->source_count = count;
    for (uint32_t i = 0; i < count; i++)
        SLAB_TRY(build(stream, &self->sources[i], index + 1, planes * count, err));

    self->size = self->sources->size;
    if (role == SLAB_CODEC_ROLE_CHECKSUM) {
        if (self->size < SLAB_CHECKSUM_SIZE)
            return note_failure(self, slab_codec_corrupt(err, "truncated data"));
        self->size -= SLAB_CHECKSUM_SIZE;
        self->sum = slab_checksum_start(self->codec->id);
        return SLAB_OK;
    }
    self->capacity = piece_of(stream->input.piece, planes);
    self->buffer = slab_stream_limit_alloc(limit, self->capacity);
    if (!self->buffer) return slab_stream_limit_fail(limit, err);
    if (role == SLAB_CODEC_ROLE_SHUFFLE) return SLAB_OK;
    self->size = applied->sizes[index];
    self->input = (slab_stream_decoder_input){.refill = refill, .arg = self};
    return slab_stream_decoder_new(self->codec->id, &self->input, limit, &self->decoder, err);
}

static void stage_release(stage *self, slab_stream_limit *limit)
{
    for (uint32_t i = 0; i < self->source_count; i++) stage_release(&self->sources[i], limit);
    slab_stream_decoder_free(self->decoder);
    slab_stream_limit_free(limit, self->buffer);
    slab_stream_limit_free(limit, self->sources);
}

/* Moves `source` on to `position`, through the buffer of `self`. */
static slab_status skip_to(stage *self, stage *source, uint64_t position, slab_error *err)
{
    if (!source->codec) source->position = position;
    while (source->position < position) {
        SLAB_TRY(slab_check_cancel(err));
        size_t size = SLAB_MIN(self->capacity, position - source->position);
        SLAB_TRY(pull(source, self->buffer, size, err));
    }
    return SLAB_OK;
}

static slab_status begin(stage *self, slab_error *err)
{
    if (self->begun) return SLAB_OK;
    self->begun = true;
    if (slab_codec_ops_of(self->codec)->role == SLAB_CODEC_ROLE_CHECKSUM && self->codec->at_start)
        return pull(self->sources, self->stored_sum, SLAB_CHECKSUM_SIZE, err);
    for (uint32_t i = 1; i < self->source_count; i++)
        SLAB_TRY(skip_to(self, &self->sources[i], self->size / self->source_count * i, err));
    return SLAB_OK;
}

static slab_status pull_unshuffled(stage *self, uint8_t *out, size_t size, slab_error *err)
{
    size_t width = self->source_count;
    uint64_t items = self->size / width;
    for (size_t done = 0, step; done < size; done += step) {
        uint64_t item = (self->position + done) / width, byte = (self->position + done) % width;
        /* The bytes left over follow the last plane. */
        if (item == items) return pull(&self->sources[width - 1], out + done, size - done, err);
        if (item == self->tile_first + self->tile_count) {
            self->tile_first = item;
            self->tile_count = SLAB_MIN(self->capacity / width, items - item);
            for (size_t i = 0; i < width; i++)
                SLAB_TRY(pull(&self->sources[i], self->buffer + i * self->tile_count,
                              self->tile_count, err));
        }
        size_t at = item - self->tile_first;
        size_t whole = byte ? 0 : SLAB_MIN((size - done) / width, self->tile_count - at);
        if (whole)
            slab_kernels_best()->unshuffle(out + done, self->buffer + at, self->tile_count, whole,
                                           width, false);
        else
            out[done] = self->buffer[byte * self->tile_count + at];
        step = whole ? whole * width : 1;
    }
    return SLAB_OK;
}

static slab_status produce(stage *self, uint8_t *out, size_t size, slab_error *err)
{
    const slab_stream_input *input = &self->stream->input;
    if (!self->codec) return input->read(input->arg, self->position, size, out, err);
    SLAB_TRY(begin(self, err));
    if (self->codec->id == SLAB_CODEC_SHUFFLE) return pull_unshuffled(self, out, size, err);
    if (!self->decoder) {
        SLAB_TRY(pull(self->sources, out, size, err));
        slab_checksum_add(&self->sum, out, size);
        return SLAB_OK;
    }
    size_t got = 0;
    SLAB_TRY(slab_stream_decoder_read(self->decoder, out, size, &got, err));
    if (got == size) return SLAB_OK;
    return slab_codec_corrupt(err, "the chunk holds %" PRIu64 " bytes instead of %" PRIu64,
                              self->position + got, self->size);
}

static slab_status pull(stage *self, uint8_t *out, size_t size, slab_error *err)
{
    if (size == 0) return SLAB_OK;
    slab_status rc = note_failure(self, produce(self, out, size, err));
    self->position += size;
    return rc;
}

/* Of a shuffle's sources only the last is finished: it has seen every byte. */
static slab_status finish(stage *self, slab_error *err)
{
    if (!self->codec) return SLAB_OK;
    SLAB_TRY(begin(self, err));
    stage *source = &self->sources[self->source_count - 1];
    if (self->decoder) {
        uint8_t spare;
        size_t got = 0;
        SLAB_TRY(slab_stream_decoder_read(self->decoder, &spare, 1, &got, err));
        if (got)
            return slab_codec_corrupt(err, "the chunk holds more than its %" PRIu64 " bytes",
                                      self->size);
        SLAB_TRY(skip_to(self, source, source->size, err));
    } else if (self->codec->id != SLAB_CODEC_SHUFFLE) {
        if (!self->codec->at_start)
            SLAB_TRY(pull(source, self->stored_sum, SLAB_CHECKSUM_SIZE, err));
        SLAB_TRY(slab_checksum_verify(&self->sum, self->stored_sum, err));
    }
    return note_failure(source, finish(source, err));
}

static slab_status report(const slab_stream *stream, slab_status rc, slab_error *err)
{
    if (rc == SLAB_ERR_FORMAT && stream->failed_codec)
        slab_error_prefix(err, "%s", stream->failed_codec);
    return rc;
}

slab_status slab_stream_open(const slab_chunk_pipeline *pipeline, const slab_stream_input *input,
                             uint64_t memory, slab_stream **out, slab_error *err)
{
    slab_stream *stream = slab_calloc(1, sizeof *stream);
    if (!stream) return slab_fail_memory(err);
    stream->input = *input;
    stream->limit.left = memory - SLAB_MIN(memory, sizeof *stream);
    slab_chain_apply(pipeline, &stream->applied);
    slab_status rc;
    if (stream->applied.count && slab_chain_access(&stream->applied) != SLAB_ACCESS_STREAM)
        rc = slab_fail(err, SLAB_ERR_ARGUMENT, "these codecs cannot be streamed");
    else
        rc = report(stream, build(stream, &stream->root, 0, 1, err), err);
    if (rc == SLAB_OK && stream->root.size != pipeline->size)
        rc = slab_codec_corrupt(err, "the chunk holds %" PRIu64 " bytes instead of %" PRIu64,
                                stream->root.size, pipeline->size);
    if (rc == SLAB_OK)
        *out = stream;
    else
        slab_stream_close(stream);
    return rc;
}

slab_status slab_stream_read(slab_stream *stream, uint8_t *out, size_t size, slab_error *err)
{
    if (size > stream->root.size - stream->root.position)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a read past the end of a chunk");
    return report(stream, pull(&stream->root, out, size, err), err);
}

slab_status slab_stream_finish(slab_stream *stream, slab_error *err)
{
    if (stream->root.position != stream->root.size)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "the chunk has not been read to its end");
    return report(stream, note_failure(&stream->root, finish(&stream->root, err)), err);
}

void slab_stream_close(slab_stream *stream)
{
    if (!stream) return;
    stage_release(&stream->root, &stream->limit);
    slab_free(stream);
}
