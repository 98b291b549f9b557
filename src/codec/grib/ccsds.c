/* CCSDS 121.0-B adaptive entropy coding. The usual settings are decoded here, several times as fast
 * as by libaec, which takes the others. */
#include "base/checked.h"
#include "codec/grib/packing.h"
#include "codec/kernels/kernels.h"

#include <libaec.h>
#include <pthread.h>

#define MAX_BLOCK 64
#define SEGMENT 64        /* blocks, which a run of zero blocks does not leave */
#define REST_OF_SEGMENT 5 /* as the length of such a run */

typedef uint32_t ends8 __attribute__((vector_size(32), aligned(4)));

/* For each byte: where its ones are, counted from 1, and how many. */
static ends8 ones_at[256];
static uint8_t one_count[256];

static void make_tables(void)
{
    for (int byte = 0; byte < 256; byte++)
        for (int bit = 0; bit < 8; bit++)
            if (byte << bit & 128) ones_at[byte][one_count[byte]++] = (uint32_t)bit + 1;
}

typedef struct decoder {
    const slab_grib_packed *packed;
    uint64_t at;
    size_t block;
    size_t interval; /* blocks from one reference sample to the next */
    int id_bits;
    uint32_t highest;
    uint32_t last;
    size_t zero_blocks; /* still to come */
} decoder;

#define INLINE static inline __attribute__((always_inline))

INLINE uint32_t take(decoder *d, int bits)
{
    d->at += (uint64_t)bits;
    return (uint32_t)slab_grib_bits(d->packed, d->at - (uint64_t)bits, bits);
}

/* `count` codes of zeros and then a one. Code i ends `ends[i + 1] - ends[i]` bits after the last.
 */
INLINE bool take_codes(decoder *d, size_t count, uint32_t *ends)
{
    const uint8_t *first = d->packed->data + d->at / 8, *stop = d->packed->data + d->packed->size;
    ends[0] = d->at % 8;
    unsigned mask = 255U >> d->at % 8;
    ends8 base = {0};
    size_t found = 0;
    for (const uint8_t *at = first; found < count; at++, mask = 255, base += 8) {
        if (at >= stop) return false;
        *(ends8 *)(ends + 1 + found) = ones_at[*at & mask] + base;
        found += one_count[*at & mask];
    }
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): vectors stored them */
    d->at += ends[count] - ends[0];
    return true;
}

static bool take_pairs(decoder *d, size_t first, uint32_t *out)
{
    uint32_t ends[MAX_BLOCK + 16];
    if (!take_codes(d, d->block / 2, ends)) return false;
    for (size_t i = 0; i < d->block / 2; i++) {
        uint32_t code = ends[i + 1] - ends[i] - 1, sum = 0;
        while (code > sum) code -= ++sum;
        if (i || !first) out[2 * i] = sum - code;
        out[2 * i + 1] = code;
    }
    return true;
}

static bool take_zero_run(decoder *d, size_t used)
{
    uint32_t ends[16];
    if (!take_codes(d, 1, ends)) return false;
    size_t run = ends[1] - ends[0];
    d->zero_blocks = run == REST_OF_SEGMENT ? SLAB_MIN(d->interval - used, SEGMENT - used % SEGMENT)
                                            : run - (run > REST_OF_SEGMENT);
    return d->zero_blocks <= d->interval - used;
}

/* Turns mapped prediction errors into samples. Far from the ends of the range that is a plain sum.
 */
INLINE void predict(decoder *d, uint32_t *restrict values, size_t count)
{
    uint32_t last = d->last, highest = d->highest, any = 0, reach = 0;
    for (size_t i = 0; i < count; i++) {
        any |= values[i];
        reach += (values[i] + 1) / 2;
    }
    if (!(any >> 24) && reach <= SLAB_MIN(last, highest - last)) {
        for (size_t i = 0; i < count; i++) values[i] = values[i] >> 1 ^ -(values[i] & 1);
#pragma GCC unroll 8
        for (size_t i = 0; i < count; i++) values[i] = last += values[i];
    } else {
        for (size_t i = 0; i < count; i++) {
            uint32_t mapped = values[i], room = SLAB_MIN(last, highest - last);
            values[i] = last = mapped <= 2 * room
                                   ? last + (mapped >> 1 ^ -(mapped & 1))
                                   : (room == last ? mapped : highest - mapped) & highest;
        }
    }
    d->last = last;
}

/* `used` blocks of the interval went before. Writes up to 7 samples more. */
INLINE bool take_block(decoder *d, size_t block, size_t used, uint32_t *out)
{
    size_t first = used == 0;
    if (!d->zero_blocks) {
        int bits = d->packed->bits, id = (int)take(d, d->id_bits);
        bool pairs = !id && take(d, 1), plain = id == (1 << d->id_bits) - 1;
        if (first) out[0] = d->last = take(d, bits);
        uint32_t ends[MAX_BLOCK + 16], *rest = out + first;
        if (!id && !(pairs ? take_pairs(d, first, out) : take_zero_run(d, used))) return false;
        if (id && !plain && !take_codes(d, block - first, ends)) return false;
        if (id) {
            int low = plain ? bits : id - 1;
            slab_grib_take(d->packed, d->at, low, block - first, 0, rest);
            d->at += (block - first) * (size_t)low;
            for (size_t i = 0; !plain && i < block - first; i++)
                /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult) */
                rest[i] += (ends[i + 1] - ends[i] - 1) << low;
        }
    }
    if (d->zero_blocks) {
        for (size_t i = 0; i < block; i++) out[i] = d->last;
        d->zero_blocks--;
    } else if (first) {
        predict(d, out + 1, block - 1);
    } else {
        predict(d, out, block);
    }
    return true;
}

SLAB_VECTORISED static bool decode(decoder *d, float *out)
{
    const slab_grib_packed *p = d->packed;
    uint32_t tile[SLAB_GRIB_TILE + 8];
    for (size_t done = 0, used = 0; done < p->count; done += SLAB_GRIB_TILE) {
        size_t count = SLAB_MIN(p->count - done, SLAB_GRIB_TILE);
        for (size_t i = 0; i < count;
             i += d->block, used = used + 1 == d->interval ? 0 : used + 1) {
            /* With the usual size as a constant, the loops over a block have no ends to test. */
            if (!(used && d->block == 32 ? take_block(d, 32, used, tile + i)
                                         : take_block(d, d->block, used, tile + i)))
                return false;
        }
        slab_grib_scale(p, tile, count, p->bits, out + done);
    }
    return d->at <= 8 * p->size;
}

static slab_status decode_by_libaec(const slab_grib_packed *p, struct aec_stream *stream,
                                    float *out, slab_error *err)
{
    if (aec_decode_init(stream) != AEC_OK)
        return slab_fail(err, SLAB_ERR_FORMAT, "the CCSDS settings are invalid");
    uint8_t samples[4 * SLAB_GRIB_TILE];
    uint32_t tile[SLAB_GRIB_TILE];
    size_t size = p->bits > 16 ? 4 : p->bits > 8 ? 2 : 1;
    bool whole = true;
    for (size_t done = 0; whole && done < p->count; done += SLAB_GRIB_TILE) {
        size_t count = SLAB_MIN(p->count - done, SLAB_GRIB_TILE);
        stream->next_out = samples;
        stream->avail_out = count * size;
        whole = aec_decode(stream, AEC_NO_FLUSH) == AEC_OK && !stream->avail_out;
        for (size_t i = 0; whole && i < count; i++)
            tile[i] = (uint32_t)slab_load_le(samples + i * size, (int)size);
        if (whole) slab_grib_scale(p, tile, count, 32, out + done);
    }
    aec_decode_end(stream);
    return whole ? SLAB_OK : slab_grib_short(err);
}

slab_status slab_grib_unpack_ccsds(const slab_grib_packed *p, float *out, slab_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    unsigned flags = p->settings[21] & ~(unsigned)(AEC_DATA_3BYTE | AEC_DATA_MSB),
             block = p->settings[22];
    unsigned interval = (unsigned)slab_load_be(p->settings + 23, 2);
    if (p->bits > 32 || block < 8 || block > MAX_BLOCK || block & (block - 1) || !interval ||
        interval > 4096 || (flags & AEC_RESTRICTED && p->bits > 4))
        return slab_fail(err, SLAB_ERR_FORMAT, "the CCSDS settings are invalid");
    struct aec_stream stream = {.next_in = p->data,
                                .avail_in = p->size,
                                .bits_per_sample = (unsigned)p->bits,
                                .block_size = block,
                                .rsi = interval,
                                .flags = flags};
    if (flags != AEC_DATA_PREPROCESS) return decode_by_libaec(p, &stream, out, err);
    pthread_once(&once, make_tables);
    decoder d = {p,
                 0,
                 block,
                 interval,
                 p->bits > 16  ? 5
                 : p->bits > 8 ? 4
                               : 3,
                 .highest = UINT32_MAX >> (32 - p->bits)};
    return decode(&d, out)
               ? SLAB_OK
               : slab_fail(err, SLAB_ERR_FORMAT, "the CCSDS data is corrupt or too short");
}
