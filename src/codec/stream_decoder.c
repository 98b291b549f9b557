#include "codec/stream_decoder.h"

#include "base/checked.h"
#include "base/mem.h"
#include "codec/zstd_api.h"

#include <bzlib.h>
#include <isa-l/igzip_lib.h>

/* Each allocation starts with its size, padded to keep the rest aligned. */
#define PREFIX 16
/* The largest window that zstd's levels use short of --ultra and --long. */
#define ZSTD_USUAL_WINDOW (8 * SLAB_MIB)

struct slab_stream_decoder {
    slab_codec_id id;
    slab_stream_decoder_input *input;
    slab_stream_limit *limit;
    bool inside;  /* a frame, member or stream */
    bool started; /* one has begun */
    bool ended;
    ZSTD_DCtx *zstd;
    struct inflate_state *inflate;
    bz_stream bz2;
};

void *slab_stream_limit_alloc(slab_stream_limit *limit, size_t size)
{
    limit->exceeded = size > limit->left;
    uint8_t *memory = limit->exceeded ? NULL : slab_malloc(slab_codec_size_sum(size, PREFIX));
    if (!memory) return NULL;
    limit->left -= size;
    memcpy(memory, &size, sizeof size);
    return memory + PREFIX;
}

void slab_stream_limit_free(slab_stream_limit *limit, void *memory)
{
    if (!memory) return;
    uint8_t *start = (uint8_t *)memory - PREFIX;
    limit->left += slab_load_le(start, 8);
    slab_free(start);
}

slab_status slab_stream_limit_fail(const slab_stream_limit *limit, slab_error *err)
{
    if (!limit->exceeded) return slab_fail_memory(err);
    return slab_fail(err, SLAB_ERR_BUDGET,
                     "streaming the chunk takes more memory than its first bytes suggest; raise "
                     "`memory` until the chunk fits whole");
}

static void *zstd_take(void *limit, size_t size)
{
    return slab_stream_limit_alloc(limit, size);
}

static void *bz2_take(void *limit, int count, int size)
{
    return slab_stream_limit_alloc(limit, (size_t)count * (size_t)size);
}

static void library_give(void *limit, void *memory)
{
    slab_stream_limit_free(limit, memory);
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

bool slab_stream_decoder_has_checksum(slab_codec_id id, const uint8_t *head, size_t got,
                                      uint64_t size)
{
    ZSTD_frameHeader header;
    return id != SLAB_CODEC_ZSTD || ZSTD_getFrameHeader(&header, head, got) != 0 ||
           header.frameType != ZSTD_frame || header.checksumFlag || header.frameContentSize < size;
}

slab_status slab_stream_decoder_new(slab_codec_id id, slab_stream_decoder_input *input,
                                    slab_stream_limit *limit, slab_stream_decoder **out,
                                    slab_error *err)
{
    slab_stream_decoder *decoder = slab_stream_limit_alloc(limit, sizeof *decoder);
    if (!decoder) return slab_stream_limit_fail(limit, err);
    *decoder = (slab_stream_decoder){.id = id, .input = input, .limit = limit};
    if (id == SLAB_CODEC_ZSTD) {
        decoder->zstd = ZSTD_createDCtx_advanced((ZSTD_customMem){zstd_take, library_give, limit});
        if (decoder->zstd)
            ZSTD_DCtx_setParameter(decoder->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOWLOG_MAX);
    } else if (id != SLAB_CODEC_BZ2) {
        decoder->inflate = slab_stream_limit_alloc(limit, sizeof *decoder->inflate);
    }
    if (id != SLAB_CODEC_BZ2 && !decoder->zstd && !decoder->inflate) {
        slab_stream_decoder_free(decoder);
        return slab_stream_limit_fail(limit, err);
    }
    *out = decoder;
    return SLAB_OK;
}

void slab_stream_decoder_free(slab_stream_decoder *decoder)
{
    if (!decoder) return;
    ZSTD_freeDCtx(decoder->zstd);
    if (decoder->bz2.state) BZ2_bzDecompressEnd(&decoder->bz2);
    slab_stream_limit_free(decoder->limit, decoder->inflate);
    slab_stream_limit_free(decoder->limit, decoder);
}

static slab_status refill_if_empty(slab_stream_decoder_input *input, slab_error *err)
{
    return input->size == 0 && input->refill ? input->refill(input, err) : SLAB_OK;
}

static void consume(slab_stream_decoder_input *input, size_t size)
{
    if (size) input->data += size;
    input->size -= size;
}

/* Takes `size` bytes of a header; `out` may be NULL. */
static slab_status take(slab_stream_decoder_input *input, uint8_t *out, size_t size,
                        slab_error *err)
{
    for (size_t i = 0; i < size; i++) {
        SLAB_TRY(refill_if_empty(input, err));
        if (input->size == 0) return slab_codec_corrupt(err, "truncated data");
        if (out) out[i] = *input->data;
        consume(input, 1);
    }
    return SLAB_OK;
}

/* Headers are parsed here because ISA-L forgets a header's flags when its input is split. */
static slab_status skip_gzip_header(slab_stream_decoder_input *input, slab_error *err)
{
    enum { HAS_CRC = 2, HAS_EXTRA = 4, HAS_NAME = 8, HAS_COMMENT = 16, RESERVED = 0xe0 };
    uint8_t head[10], field[2];
    SLAB_TRY(take(input, head, sizeof head, err));
    if (memcmp(head, "\x1f\x8b\x08", 3) != 0 || head[3] & RESERVED)
        return slab_codec_corrupt(err, "corrupt header");
    if (head[3] & HAS_EXTRA) {
        SLAB_TRY(take(input, field, 2, err));
        SLAB_TRY(take(input, NULL, slab_load_le(field, 2), err));
    }
    for (int flag = HAS_NAME; flag <= HAS_COMMENT; flag *= 2) {
        for (field[0] = head[3] & flag; field[0];) SLAB_TRY(take(input, field, 1, err));
    }
    return take(input, NULL, head[3] & HAS_CRC ? 2 : 0, err);
}

static slab_status skip_zlib_header(slab_stream_decoder_input *input, slab_error *err)
{
    enum { DEFLATE = 8, HAS_DICTIONARY = 32 };
    uint8_t head[2];
    SLAB_TRY(take(input, head, sizeof head, err));
    if ((head[0] & 0x8f) != DEFLATE || head[1] & HAS_DICTIONARY || slab_load_be(head, 2) % 31)
        return slab_codec_corrupt(err, "corrupt header");
    return SLAB_OK;
}

/* Between frames: starts the next, or finds that the data has ended. */
static slab_status begin(slab_stream_decoder *decoder, slab_error *err)
{
    slab_stream_decoder_input *input = decoder->input;
    SLAB_TRY(refill_if_empty(input, err));
    if (decoder->started) {
        while (decoder->id == SLAB_CODEC_GZIP && input->size && *input->data == 0) {
            consume(input, 1);
            SLAB_TRY(refill_if_empty(input, err));
        }
        decoder->ended = input->size == 0 || decoder->id == SLAB_CODEC_ZLIB ||
                         (decoder->id == SLAB_CODEC_BZ2 && *input->data != 'B');
        if (decoder->ended) return SLAB_OK;
    }
    if (decoder->inflate) {
        bool gzip = decoder->id == SLAB_CODEC_GZIP;
        SLAB_TRY(gzip ? skip_gzip_header(input, err) : skip_zlib_header(input, err));
        isal_inflate_init(decoder->inflate);
        decoder->inflate->crc_flag = gzip ? ISAL_GZIP_NO_HDR_VER : ISAL_ZLIB_NO_HDR_VER;
    } else if (decoder->id == SLAB_CODEC_BZ2) {
        if (decoder->bz2.state) BZ2_bzDecompressEnd(&decoder->bz2);
        decoder->bz2 =
            (bz_stream){.bzalloc = bz2_take, .bzfree = library_give, .opaque = decoder->limit};
        if (BZ2_bzDecompressInit(&decoder->bz2, 0, 0) != BZ_OK)
            return slab_stream_limit_fail(decoder->limit, err);
    }
    decoder->inside = decoder->started = true;
    return SLAB_OK;
}

/* One call into a library, with sizes that fit its 32-bit counts. */
typedef struct transfer {
    const uint8_t *in;
    uint32_t in_left;
    uint8_t *out;
    uint32_t out_left;
} transfer;

static slab_status run_zstd(slab_stream_decoder *decoder, transfer *s, slab_error *err)
{
    ZSTD_inBuffer in = {s->in, s->in_left, 0};
    ZSTD_outBuffer out = {s->out, s->out_left, 0};
    size_t result = ZSTD_decompressStream(decoder->zstd, &out, &in);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return slab_stream_limit_fail(decoder->limit, err);
    if (ZSTD_isError(result))
        return slab_codec_corrupt(err, "corrupt data (%s)", ZSTD_getErrorName(result));
    s->in_left -= in.pos;
    s->out_left -= out.pos;
    decoder->inside = result != 0;
    return SLAB_OK;
}

static slab_status run_inflate(slab_stream_decoder *decoder, transfer *s, slab_error *err)
{
    struct inflate_state *state = decoder->inflate;
    state->next_in = (uint8_t *)s->in;
    state->avail_in = s->in_left;
    state->next_out = s->out;
    state->avail_out = s->out_left;
    int result = isal_inflate(state);
    if (result == ISAL_INCORRECT_CHECKSUM) return slab_codec_corrupt(err, "checksum mismatch");
    if (result != ISAL_DECOMP_OK) return slab_codec_corrupt(err, "corrupt data");
    s->in_left = state->avail_in;
    s->out_left = state->avail_out;
    decoder->inside = state->block_state != ISAL_BLOCK_FINISH;
    return SLAB_OK;
}

static slab_status run_bz2(slab_stream_decoder *decoder, transfer *s, slab_error *err)
{
    bz_stream *state = &decoder->bz2;
    state->next_in = (char *)s->in;
    state->avail_in = s->in_left;
    state->next_out = (char *)s->out;
    state->avail_out = s->out_left;
    int result = BZ2_bzDecompress(state);
    if (result == BZ_MEM_ERROR) return slab_stream_limit_fail(decoder->limit, err);
    if (result != BZ_OK && result != BZ_STREAM_END) return slab_codec_corrupt(err, "corrupt data");
    s->in_left = state->avail_in;
    s->out_left = state->avail_out;
    decoder->inside = result != BZ_STREAM_END;
    return SLAB_OK;
}

slab_status slab_stream_decoder_read(slab_stream_decoder *decoder, uint8_t *out, size_t size,
                                     size_t *got, slab_error *err)
{
    slab_stream_decoder_input *input = decoder->input;
    for (*got = 0; *got < size && !decoder->ended;) {
        if (!decoder->inside) {
            SLAB_TRY(begin(decoder, err));
            continue;
        }
        SLAB_TRY(refill_if_empty(input, err));
        uint32_t offered = SLAB_MIN(input->size, SLAB_GIB),
                 output = SLAB_MIN(size - *got, SLAB_GIB);
        transfer s = {input->data, offered, out + *got, output};
        SLAB_TRY(decoder->zstd      ? run_zstd(decoder, &s, err)
                 : decoder->inflate ? run_inflate(decoder, &s, err)
                                    : run_bz2(decoder, &s, err));
        if (decoder->inside && s.in_left == offered && s.out_left == output)
            return slab_codec_corrupt(err, "truncated data");
        consume(input, offered - s.in_left);
        *got += output - s.out_left;
    }
    return SLAB_OK;
}
