#include "codec/stream_decoder.h"

#include "base/checked.h"
#include "base/mem.h"
#include "codec/steps.h"
#include "codec/zstd_api.h"

#include <bzlib.h>
#include <isa-l/igzip_lib.h>

/* Each allocation starts with its size, padded to keep the rest aligned. */
#define PREFIX 16
/* The largest window that zstd's levels use short of --ultra and --long. */
#define ZSTD_USUAL_WINDOW (8 * SLAB_MIB)

struct slab_stream_decoder {
    slab_codec_id id;
    slab_decoder_input *feed;
    slab_alloc_limit *allowance;
    bool inside;  /* a frame, member or stream */
    bool started; /* one has begun */
    bool ended;
    ZSTD_DCtx *zstd;
    struct inflate_state *inflate;
    bz_stream bz2;
};

void *slab_alloc_limit_take(slab_alloc_limit *allowance, size_t size)
{
    allowance->exceeded = size > allowance->left;
    uint8_t *memory = allowance->exceeded ? NULL : slab_malloc(slab_size_sum(size, PREFIX));
    if (!memory) return NULL;
    allowance->left -= size;
    memcpy(memory, &size, sizeof size);
    return memory + PREFIX;
}

void slab_alloc_limit_give(slab_alloc_limit *allowance, void *memory)
{
    if (!memory) return;
    uint8_t *start = (uint8_t *)memory - PREFIX;
    allowance->left += slab_load_le(start, 8);
    slab_free(start);
}

slab_status slab_alloc_limit_fail(const slab_alloc_limit *allowance, slab_error *err)
{
    if (!allowance->exceeded) return slab_fail_memory(err);
    return slab_fail(err, SLAB_ERR_BUDGET,
                     "streaming the chunk takes more memory than its first bytes suggest; raise "
                     "`memory` until the chunk fits whole");
}

static void *zstd_take(void *allowance, size_t size)
{
    return slab_alloc_limit_take(allowance, size);
}

static void *bz2_take(void *allowance, int count, int size)
{
    return slab_alloc_limit_take(allowance, (size_t)count * (size_t)size);
}

static void library_give(void *allowance, void *memory)
{
    slab_alloc_limit_give(allowance, memory);
}

uint64_t slab_stream_decoder_memory(slab_codec_id id, const uint8_t *head, size_t got,
                                    uint64_t size)
{
    if (id == SLAB_CODEC_BZ2) return SLAB_BZ2_MEMORY;
    if (id != SLAB_CODEC_ZSTD) return sizeof(slab_stream_decoder) + sizeof(struct inflate_state);
    ZSTD_frameHeader header;
    uint64_t window = ZSTD_USUAL_WINDOW;
    if (ZSTD_getFrameHeader(&header, head, got) == 0 && header.frameType == ZSTD_frame) {
        /* A frame that declares less than the chunk says nothing of the frames after it. */
        if (header.frameContentSize >= size)
            window = SLAB_MIN(header.windowSize, header.frameContentSize);
        else
            window = SLAB_MAX(window, SLAB_MIN(header.windowSize, size));
    }
    window = SLAB_MIN(window, (uint64_t)1 << ZSTD_WINDOWLOG_MAX);
    return sizeof(slab_stream_decoder) +
           ZSTD_estimateDStreamSize(SLAB_MAX(window, ZSTD_BLOCKSIZE_MAX));
}

slab_status slab_stream_decoder_new(slab_codec_id id, slab_decoder_input *feed,
                                    slab_alloc_limit *allowance, slab_stream_decoder **out,
                                    slab_error *err)
{
    slab_stream_decoder *pump = slab_alloc_limit_take(allowance, sizeof *pump);
    if (!pump) return slab_alloc_limit_fail(allowance, err);
    *pump = (slab_stream_decoder){.id = id, .feed = feed, .allowance = allowance};
    if (id == SLAB_CODEC_ZSTD) {
        pump->zstd = ZSTD_createDCtx_advanced((ZSTD_customMem){zstd_take, library_give, allowance});
        if (pump->zstd) ZSTD_DCtx_setParameter(pump->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOWLOG_MAX);
    } else if (id != SLAB_CODEC_BZ2) {
        pump->inflate = slab_alloc_limit_take(allowance, sizeof *pump->inflate);
    }
    if (id != SLAB_CODEC_BZ2 && !pump->zstd && !pump->inflate) {
        slab_stream_decoder_free(pump);
        return slab_alloc_limit_fail(allowance, err);
    }
    *out = pump;
    return SLAB_OK;
}

void slab_stream_decoder_free(slab_stream_decoder *pump)
{
    if (!pump) return;
    ZSTD_freeDCtx(pump->zstd);
    if (pump->bz2.state) BZ2_bzDecompressEnd(&pump->bz2);
    slab_alloc_limit_give(pump->allowance, pump->inflate);
    slab_alloc_limit_give(pump->allowance, pump);
}

static slab_status top_up(slab_decoder_input *feed, slab_error *err)
{
    return feed->size == 0 && feed->refill ? feed->refill(feed, err) : SLAB_OK;
}

static void consume(slab_decoder_input *feed, size_t size)
{
    if (size) feed->data += size;
    feed->size -= size;
}

/* Takes `size` bytes of a header; `out` may be NULL. */
static slab_status take(slab_decoder_input *feed, uint8_t *out, size_t size, slab_error *err)
{
    for (size_t i = 0; i < size; i++) {
        SLAB_TRY(top_up(feed, err));
        if (feed->size == 0) return slab_corrupt(err, "truncated data");
        if (out) out[i] = *feed->data;
        consume(feed, 1);
    }
    return SLAB_OK;
}

/* Headers are parsed here because ISA-L forgets a header's flags when its input is split. */
static slab_status skip_gzip_header(slab_decoder_input *feed, slab_error *err)
{
    enum { HAS_CRC = 2, HAS_EXTRA = 4, HAS_NAME = 8, HAS_COMMENT = 16, RESERVED = 0xe0 };
    uint8_t head[10], field[2];
    SLAB_TRY(take(feed, head, sizeof head, err));
    if (memcmp(head, "\x1f\x8b\x08", 3) != 0 || head[3] & RESERVED)
        return slab_corrupt(err, "corrupt header");
    if (head[3] & HAS_EXTRA) {
        SLAB_TRY(take(feed, field, 2, err));
        SLAB_TRY(take(feed, NULL, slab_load_le(field, 2), err));
    }
    for (int flag = HAS_NAME; flag <= HAS_COMMENT; flag *= 2) {
        for (field[0] = head[3] & flag; field[0];) SLAB_TRY(take(feed, field, 1, err));
    }
    return take(feed, NULL, head[3] & HAS_CRC ? 2 : 0, err);
}

static slab_status skip_zlib_header(slab_decoder_input *feed, slab_error *err)
{
    enum { DEFLATE = 8, HAS_DICTIONARY = 32 };
    uint8_t head[2];
    SLAB_TRY(take(feed, head, sizeof head, err));
    if ((head[0] & 0x8f) != DEFLATE || head[1] & HAS_DICTIONARY || slab_load_be(head, 2) % 31)
        return slab_corrupt(err, "corrupt header");
    return SLAB_OK;
}

/* Between frames: starts the next, or finds that the data has ended. */
static slab_status begin(slab_stream_decoder *pump, slab_error *err)
{
    slab_decoder_input *feed = pump->feed;
    SLAB_TRY(top_up(feed, err));
    if (pump->started) {
        while (pump->id == SLAB_CODEC_GZIP && feed->size && *feed->data == 0) {
            consume(feed, 1);
            SLAB_TRY(top_up(feed, err));
        }
        pump->ended = feed->size == 0 || pump->id == SLAB_CODEC_ZLIB ||
                      (pump->id == SLAB_CODEC_BZ2 && *feed->data != 'B');
        if (pump->ended) return SLAB_OK;
    }
    if (pump->inflate) {
        bool gzip = pump->id == SLAB_CODEC_GZIP;
        SLAB_TRY(gzip ? skip_gzip_header(feed, err) : skip_zlib_header(feed, err));
        isal_inflate_init(pump->inflate);
        pump->inflate->crc_flag = gzip ? ISAL_GZIP_NO_HDR_VER : ISAL_ZLIB_NO_HDR_VER;
    } else if (pump->id == SLAB_CODEC_BZ2) {
        if (pump->bz2.state) BZ2_bzDecompressEnd(&pump->bz2);
        pump->bz2 =
            (bz_stream){.bzalloc = bz2_take, .bzfree = library_give, .opaque = pump->allowance};
        if (BZ2_bzDecompressInit(&pump->bz2, 0, 0) != BZ_OK)
            return slab_alloc_limit_fail(pump->allowance, err);
    }
    pump->inside = pump->started = true;
    return SLAB_OK;
}

/* One call into a library, with sizes that fit its 32-bit counts. */
typedef struct stroke {
    const uint8_t *in;
    uint32_t in_left;
    uint8_t *out;
    uint32_t out_left;
} stroke;

static slab_status run_zstd(slab_stream_decoder *pump, stroke *s, slab_error *err)
{
    ZSTD_inBuffer in = {s->in, s->in_left, 0};
    ZSTD_outBuffer out = {s->out, s->out_left, 0};
    size_t result = ZSTD_decompressStream(pump->zstd, &out, &in);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return slab_alloc_limit_fail(pump->allowance, err);
    if (ZSTD_isError(result))
        return slab_corrupt(err, "corrupt data (%s)", ZSTD_getErrorName(result));
    s->in_left -= in.pos;
    s->out_left -= out.pos;
    pump->inside = result != 0;
    return SLAB_OK;
}

static slab_status run_inflate(slab_stream_decoder *pump, stroke *s, slab_error *err)
{
    struct inflate_state *state = pump->inflate;
    state->next_in = (uint8_t *)s->in;
    state->avail_in = s->in_left;
    state->next_out = s->out;
    state->avail_out = s->out_left;
    int result = isal_inflate(state);
    if (result == ISAL_INCORRECT_CHECKSUM) return slab_corrupt(err, "checksum mismatch");
    if (result != ISAL_DECOMP_OK) return slab_corrupt(err, "corrupt data");
    s->in_left = state->avail_in;
    s->out_left = state->avail_out;
    pump->inside = state->block_state != ISAL_BLOCK_FINISH;
    return SLAB_OK;
}

static slab_status run_bz2(slab_stream_decoder *pump, stroke *s, slab_error *err)
{
    bz_stream *state = &pump->bz2;
    state->next_in = (char *)s->in;
    state->avail_in = s->in_left;
    state->next_out = (char *)s->out;
    state->avail_out = s->out_left;
    int result = BZ2_bzDecompress(state);
    if (result == BZ_MEM_ERROR) return slab_alloc_limit_fail(pump->allowance, err);
    if (result != BZ_OK && result != BZ_STREAM_END) return slab_corrupt(err, "corrupt data");
    s->in_left = state->avail_in;
    s->out_left = state->avail_out;
    pump->inside = result != BZ_STREAM_END;
    return SLAB_OK;
}

slab_status slab_stream_decoder_read(slab_stream_decoder *pump, uint8_t *out, size_t size,
                                     size_t *got, slab_error *err)
{
    slab_decoder_input *feed = pump->feed;
    for (*got = 0; *got < size && !pump->ended;) {
        if (!pump->inside) {
            SLAB_TRY(begin(pump, err));
            continue;
        }
        SLAB_TRY(top_up(feed, err));
        uint32_t offered = SLAB_MIN(feed->size, SLAB_GIB), room = SLAB_MIN(size - *got, SLAB_GIB);
        stroke s = {feed->data, offered, out + *got, room};
        SLAB_TRY(pump->zstd      ? run_zstd(pump, &s, err)
                 : pump->inflate ? run_inflate(pump, &s, err)
                                 : run_bz2(pump, &s, err));
        if (pump->inside && s.in_left == offered && s.out_left == room)
            return slab_corrupt(err, "truncated data");
        consume(feed, offered - s.in_left);
        *got += room - s.out_left;
    }
    return SLAB_OK;
}
