/* An LZ4 block decoder for x86-64 with AVX2.
 *
 * Shuffled numbers compress to very short sequences, many of which repeat the last few bytes.
 * liblz4 branches on such overlaps and mispredicts; here one byte shuffle copies any short match.
 * On shuffled fields, real and synthetic, that takes 0.6 to 0.85 of liblz4's time, and LZ4 is half
 * of a Blosc read. tests/c/test_lz4.c holds the two to the same results; measure again with a new
 * liblz4. */
#include "codec/kernels/kernels.h"

#if defined(__x86_64__)

#include <immintrin.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline, target("avx2")))
#define RARELY(condition) __builtin_expect(condition, 0)

/* The quick path reads and writes whole vectors, and needs this much room to do so unchecked: a
 * sequence whose lengths have one extra byte each, and a vector more. */
#define IN_MARGIN (2 + 269 + 3 + 32)
#define OUT_MARGIN (269 + 273 + 64)
/* The bytes of input after which the loop for the next stretch is chosen. */
#define STRETCH 4096

#define REPEAT(n)                                                                                  \
    {0,       1 % (n), 2 % (n),  3 % (n),  4 % (n),  5 % (n),  6 % (n),  7 % (n),                  \
     8 % (n), 9 % (n), 10 % (n), 11 % (n), 12 % (n), 13 % (n), 14 % (n), 15 % (n)}

/* For each distance up to 16: the shuffle that repeats that many bytes, and their longest whole
 * number of repeats in a vector. */
static const _Alignas(16) uint8_t repeats[17][16] = {
    {0},        REPEAT(1),  REPEAT(2),  REPEAT(3),  REPEAT(4),  REPEAT(5),
    REPEAT(6),  REPEAT(7),  REPEAT(8),  REPEAT(9),  REPEAT(10), REPEAT(11),
    REPEAT(12), REPEAT(13), REPEAT(14), REPEAT(15), REPEAT(16)};
static const uint8_t periods[16] = {0, 16, 16, 15, 16, 15, 12, 14, 16, 9, 10, 11, 12, 13, 14, 15};

typedef struct progress {
    const uint8_t *in;
    uint8_t *out;
} progress;

INLINE __m128i load(const uint8_t *at)
{
    return _mm_loadu_si128((const __m128i *)at);
}

INLINE void store(uint8_t *at, __m128i bytes)
{
    _mm_storeu_si128((__m128i *)at, bytes);
}

INLINE size_t distance_at(const uint8_t *in)
{
    uint16_t distance;
    memcpy(&distance, in, 2);
    return distance;
}

INLINE __m128i start_match(uint8_t *out, size_t distance)
{
    __m128i bytes =
        _mm_shuffle_epi8(load(out - distance), load(repeats[distance < 16 ? distance : 16]));
    store(out, bytes);
    return bytes;
}

INLINE void finish_match(uint8_t *out, size_t distance, size_t length, __m128i start)
{
    if (distance < 16) {
        size_t period = periods[distance];
        for (size_t i = 1; i < 4; i++) store(out + i * period, start);
        for (size_t at = 4 * period; at < length; at += period) store(out + at, start);
    } else {
        for (size_t at = 16; at < 48; at += 16) store(out + at, load(out + at - distance));
        for (size_t at = 48; at < length; at += 16) store(out + at, load(out + at - distance));
    }
}

/* One sequence, within the margins. False, with `now` as it was, if it is very long or invalid. */
INLINE bool quick(progress *now, const uint8_t *start)
{
    const uint8_t *in = now->in + 1;
    uint8_t *out = now->out;
    size_t token = in[-1], literals = token >> 4, length = (token & 15) + 4;
    if (RARELY(literals == 15)) {
        if (*in == 255) return false;
        literals += *in++;
        for (size_t at = 16; at < literals; at += 32)
            _mm256_storeu_si256((__m256i *)(out + at),
                                _mm256_loadu_si256((const __m256i *)(in + at)));
    }
    store(out, load(in));
    out += literals;
    size_t distance = distance_at(in + literals);
    in += literals + 2;
    if (RARELY(distance - 1 >= (size_t)(out - start))) return false;
    __m128i first = start_match(out, distance);
    if (RARELY(length > 16)) {
        size_t extended = length == 19, more = *in & -extended;
        if (more == 255) return false;
        length += more;
        in += extended;
        finish_match(out, distance, length, first);
    }
    *now = (progress){in, out + length};
    return true;
}

/* Counts the sequences done. Where nearly all are bare short matches, `bare` says to bet on that:
 * the next token's place then does not wait for this one's value. */
INLINE size_t run(progress *state, const uint8_t *start, const uint8_t *in_stop,
                  const uint8_t *out_stop, bool bare)
{
    progress now = *state;
    size_t count = 0;
    for (; now.in < in_stop && now.out < out_stop; count++) {
        size_t token = *now.in;
        if (bare && !RARELY(token > 12)) {
            size_t distance = distance_at(now.in + 1);
            if (RARELY(distance - 1 >= (size_t)(now.out - start))) break;
            start_match(now.out, distance);
            now = (progress){now.in + 3, now.out + token + 4};
        } else if (!quick(&now, start)) {
            break;
        }
    }
    *state = now;
    return count;
}

static bool extend(const uint8_t **in, const uint8_t *end, size_t *length)
{
    while (*in < end) {
        *length += **in;
        if (*(*in)++ != 255) return true;
    }
    return false;
}

/* One sequence with every bound checked. False if it is invalid. */
static bool careful(progress *now, const uint8_t *start, const uint8_t *in_end,
                    const uint8_t *out_end, bool *last)
{
    const uint8_t *in = now->in;
    uint8_t *out = now->out;
    if (in == in_end) return false;
    size_t token = *in++, literals = token >> 4, length = (token & 15) + 4;
    if (literals == 15 && !extend(&in, in_end, &literals)) return false;
    if (literals > (size_t)(in_end - in) || literals > (size_t)(out_end - out)) return false;
    if (literals) memcpy(out, in, literals);
    in += literals;
    out += literals;
    if ((*last = in == in_end)) return out == out_end;
    if (in_end - in < 2) return false;
    size_t distance = in[0] | (size_t)in[1] << 8;
    in += 2;
    if (length == 19 && !extend(&in, in_end, &length)) return false;
    if (distance - 1 >= (size_t)(out - start) || length > (size_t)(out_end - out)) return false;
    /* What has been repeated so far is itself a whole number of repeats. */
    for (const uint8_t *from = out - distance; length;) {
        size_t step = (size_t)(out - from) < length ? (size_t)(out - from) : length;
        memcpy(out, from, step);
        out += step;
        length -= step;
    }
    *now = (progress){in, out};
    return true;
}

__attribute__((target("avx2"))) bool slab_lz4_expand_avx2(const uint8_t *in, size_t in_size,
                                                          uint8_t *out, size_t size)
{
    const uint8_t *in_safe = in + (in_size > IN_MARGIN ? in_size - IN_MARGIN : 0);
    const uint8_t *out_safe = out + (size > OUT_MARGIN ? size - OUT_MARGIN : 0);
    progress now = {in, out};
    for (bool bare = false, last = false; !last;) {
        const uint8_t *from = now.in, *stop = in_safe - from > STRETCH ? from + STRETCH : in_safe;
        size_t count =
            bare ? run(&now, out, stop, out_safe, true) : run(&now, out, stop, out_safe, false);
        /* A bare match takes three bytes, so this allows a literal for every third sequence. */
        if (count > 64) bare = 3 * (size_t)(now.in - from) < 10 * count;
        if (!careful(&now, out, in + in_size, out + size, &last)) return false;
    }
    return true;
}

#endif
