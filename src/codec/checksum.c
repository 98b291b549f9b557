#include "codec/checksum.h"

#include "base/checked.h"
#include "codec/encode.h"

#include <isa-l/crc.h>
#include <libdeflate.h>

#define FLETCHER_LANES 16
#define FLETCHER_ROUNDS 256 /* keeps a lane's sum of sums within 32 bits */

static uint32_t crc32c_more(uint32_t crc, const uint8_t *data, size_t size)
{
    crc = ~crc;
    for (size_t done = 0; done < size; done += SLAB_GIB)
        crc = crc32_iscsi((uint8_t *)data + done, (int)SLAB_MIN(size - done, SLAB_GIB), crc);
    return ~crc;
}

uint32_t slab_crc32c(const void *data, size_t size)
{
    return crc32c_more(0, data, size);
}

/* Modulo 65535 with end-around carry, as HDF5 has it: only zero gives zero. */
static uint32_t fold(uint64_t sum)
{
    return sum ? (uint32_t)((sum - 1) % 65535 + 1) : 0;
}

static void fletcher_word(slab_checksum *sum, uint32_t word)
{
    sum->value = fold(sum->value + word);
    sum->sum_of_sums = fold(sum->sum_of_sums + sum->value);
}

/* Takes words a row of lanes at a time, which compilers vectorise. */
static void fletcher_rows(slab_checksum *sum, const uint8_t *data, size_t rows)
{
    uint32_t sums[FLETCHER_LANES] = {0}, sums_of_sums[FLETCHER_LANES] = {0};
    for (size_t row = 0; row < rows; row++) {
        uint16_t words[FLETCHER_LANES];
        memcpy(words, data + row * sizeof words, sizeof words);
        for (int lane = 0; lane < FLETCHER_LANES; lane++) {
            sums[lane] += (uint16_t)(words[lane] << 8 | words[lane] >> 8);
            sums_of_sums[lane] += sums[lane];
        }
    }
    uint64_t first = sum->value, second = sum->sum_of_sums + first * rows * FLETCHER_LANES;
    for (int lane = 0; lane < FLETCHER_LANES; lane++) {
        first += sums[lane];
        second += (uint64_t)sums_of_sums[lane] * FLETCHER_LANES - (uint64_t)sums[lane] * lane;
    }
    sum->value = fold(first);
    sum->sum_of_sums = fold(second);
}

static void fletcher_add(slab_checksum *sum, const uint8_t *data, size_t size)
{
    const size_t row = 2 * (size_t)FLETCHER_LANES;
    while (size > 0) {
        size_t used = 1;
        if (sum->odd_byte >= 0) {
            fletcher_word(sum, (uint32_t)sum->odd_byte << 8 | *data);
            sum->odd_byte = -1;
        } else if (size >= row) {
            size_t rows = SLAB_MIN(size / row, FLETCHER_ROUNDS);
            fletcher_rows(sum, data, rows);
            used = rows * row;
        } else {
            sum->odd_byte = *data;
        }
        data += used;
        size -= used;
    }
}

slab_checksum slab_checksum_start(slab_codec_id id)
{
    return (slab_checksum){.id = id, .value = id == SLAB_CODEC_ADLER32, .odd_byte = -1};
}

void slab_checksum_add(slab_checksum *sum, const uint8_t *data, size_t size)
{
    if (size == 0) return;
    switch (sum->id) {
    case SLAB_CODEC_CRC32C: sum->value = crc32c_more(sum->value, data, size); break;
    case SLAB_CODEC_CRC32: sum->value = libdeflate_crc32(sum->value, data, size); break;
    case SLAB_CODEC_ADLER32: sum->value = libdeflate_adler32(sum->value, data, size); break;
    default: fletcher_add(sum, data, size);
    }
}

slab_status slab_checksum_verify(slab_checksum *sum, const uint8_t stored[SLAB_CHECKSUM_SIZE],
                                 slab_error *err)
{
    uint32_t expected = (uint32_t)slab_load_le(stored, SLAB_CHECKSUM_SIZE), computed = sum->value;
    if (sum->id == SLAB_CODEC_FLETCHER32) {
        if (sum->odd_byte >= 0) fletcher_word(sum, (uint32_t)sum->odd_byte << 8);
        computed = sum->sum_of_sums << 16 | sum->value;
        /* HDF5 before 1.6.3 summed native words, and HDF5 still accepts that. */
        if (expected == ((computed & 0x00ff00ff) << 8 | (computed >> 8 & 0x00ff00ff)))
            return SLAB_OK;
    }
    if (expected == computed) return SLAB_OK;
    return slab_codec_corrupt(err, "checksum mismatch (stored %08x, computed %08x)", expected,
                              computed);
}

static slab_status decode(const slab_codec *codec, const slab_codec_output *output,
                          slab_decoded *view, slab_error *err)
{
    (void)output;
    if (view->size < SLAB_CHECKSUM_SIZE) return slab_codec_corrupt(err, "truncated data");
    view->size -= SLAB_CHECKSUM_SIZE;
    const uint8_t *stored = codec->at_start ? view->data : view->data + view->size;
    if (codec->at_start) view->data += SLAB_CHECKSUM_SIZE;
    slab_checksum sum = slab_checksum_start(codec->id);
    slab_checksum_add(&sum, view->data, view->size);
    return slab_checksum_verify(&sum, stored, err);
}

static uint64_t bound(const slab_codec *codec, uint64_t size)
{
    (void)codec;
    return slab_codec_size_sum(size, SLAB_CHECKSUM_SIZE);
}

#define CHECKSUM(id)                                                                               \
    .name = (id), .zarr_name = (id), .decode = decode, .bound = bound,                             \
    .role = SLAB_CODEC_ROLE_CHECKSUM

const slab_codec_ops slab_codec_crc32c = {CHECKSUM("crc32c")};
const slab_codec_ops slab_codec_crc32 = {CHECKSUM("crc32"), .at_start = true};
const slab_codec_ops slab_codec_adler32 = {CHECKSUM("adler32"), .at_start = true};
const slab_codec_ops slab_codec_fletcher32 = {CHECKSUM("fletcher32"), .hdf5_filter = 3};
