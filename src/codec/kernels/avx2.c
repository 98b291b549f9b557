/* Kernels for x86-64 with AVX2. */
#include "codec/kernels/kernels.h"

#if defined(__x86_64__)

#include <immintrin.h>
#include <string.h>

#define AVX2 __attribute__((target("avx2")))
#define INLINE static inline __attribute__((always_inline, target("avx2")))
#define LINE 64

INLINE __m256i load(const uint8_t *src)
{
    return _mm256_loadu_si256((const __m256i *)src);
}

INLINE void store(uint8_t *dst, __m256i value, bool stream)
{
    if (stream)
        _mm256_stream_si256((__m256i *)dst, value);
    else
        _mm256_storeu_si256((__m256i *)dst, value);
}

INLINE __m256i zip(__m256i a, __m256i b, size_t width, bool high)
{
    if (width == 1) return high ? _mm256_unpackhi_epi8(a, b) : _mm256_unpacklo_epi8(a, b);
    if (width == 2) return high ? _mm256_unpackhi_epi16(a, b) : _mm256_unpacklo_epi16(a, b);
    return high ? _mm256_unpackhi_epi32(a, b) : _mm256_unpacklo_epi32(a, b);
}

/* Gathers 32 items of 2, 4 or 8 bytes. Each round interleaves neighbouring groups of vectors at
 * twice the width of the round before; the low lanes end up with items 0-15, the high with 16-31.
 */
INLINE void gather32(uint8_t *dst, const slab_planes *planes, size_t first, size_t size,
                     bool stream)
{
    __m256i now[8], next[8];
#pragma GCC unroll 8
    for (size_t b = 0; b < size; b++) now[b] = load(planes->at[b] + first);
#pragma GCC unroll 3
    for (size_t width = 1; width < size; width *= 2) {
#pragma GCC unroll 8
        for (size_t v = 0; v < size; v++) {
            size_t from = v / (2 * width) * (2 * width) + v % (2 * width) / 2;
            next[v] = zip(now[from], now[from + width], width, v % 2);
        }
#pragma GCC unroll 8
        for (size_t v = 0; v < size; v++) now[v] = next[v];
    }
#pragma GCC unroll 4
    for (size_t v = 0; v < size; v += 2)
        store(dst + 16 * v, _mm256_permute2x128_si256(now[v], now[v + 1], 0x20), stream);
#pragma GCC unroll 4
    for (size_t v = 0; v < size; v += 2)
        store(dst + 16 * (size + v), _mm256_permute2x128_si256(now[v], now[v + 1], 0x31), stream);
}

/* At least 32 items. The planes are a copy, which stores cannot be taken to change. */
INLINE void gather(uint8_t *dst, slab_planes planes, size_t first, size_t count, size_t size,
                   bool stream)
{
    size_t i = 0;
    if (stream && count >= 128 && (uintptr_t)dst % size == 0) {
        const slab_planes ends = planes;
        i = -(uintptr_t)dst % LINE / size;
        slab_kernels_portable.interleave(dst, &ends, first, i, size, false);
        for (; i + 32 <= count; i += 32) gather32(dst + i * size, &planes, first + i, size, true);
        slab_kernels_portable.interleave(dst + i * size, &ends, first + i, count - i, size, false);
        return;
    }
    for (; i + 32 <= count; i += 32) gather32(dst + i * size, &planes, first + i, size, false);
    if (i < count) gather32(dst + (count - 32) * size, &planes, first + count - 32, size, false);
}

AVX2 static void interleave(uint8_t *dst, const slab_planes *planes, size_t first, size_t count,
                            size_t size, bool stream)
{
    switch (count < 32 ? 0 : size) {
    case 2: gather(dst, *planes, first, count, 2, stream); break;
    case 4: gather(dst, *planes, first, count, 4, stream); break;
    case 8: gather(dst, *planes, first, count, 8, stream); break;
    default: slab_kernels_portable.interleave(dst, planes, first, count, size, false); break;
    }
}

AVX2 static void unshuffle(uint8_t *dst, const uint8_t *src, size_t plane, size_t count,
                           size_t size, bool stream)
{
    if (slab_planes_suit(size)) {
        slab_planes planes = slab_planes_spaced(src, plane, size);
        interleave(dst, &planes, 0, count, size, stream);
    } else {
        slab_kernels_portable.unshuffle(dst, src, plane, count, size, false);
    }
}

AVX2 static void copy(uint8_t *dst, const uint8_t *src, size_t bytes, bool stream)
{
    size_t at = 0;
    if (stream && bytes >= 8 * LINE) {
        at = -(uintptr_t)dst % LINE;
        memcpy(dst, src, at);
        for (; at + LINE <= bytes; at += LINE) {
            store(dst + at, load(src + at), true);
            store(dst + at + 32, load(src + at + 32), true);
        }
    }
    memcpy(dst + at, src + at, bytes - at);
}

AVX2 static void swap(uint8_t *dst, const uint8_t *src, size_t count, size_t size)
{
    __m256i order = _mm256_xor_si256(_mm256_setr_epi64x(0x0706050403020100, 0x0f0e0d0c0b0a0908,
                                                        0x0706050403020100, 0x0f0e0d0c0b0a0908),
                                     _mm256_set1_epi8((char)(size - 1)));
    size_t bytes = count * size, at = 0;
    for (; at + 32 <= bytes; at += 32)
        store(dst + at, _mm256_shuffle_epi8(load(src + at), order), false);
    slab_kernels_portable.swap(dst + at, src + at, (bytes - at) / size, size);
}

static void fence(void)
{
    _mm_sfence();
}

INLINE __m128i to_bfloat(__m256i bits)
{
    __m256i high = _mm256_srli_epi32(bits, 16);
    __m256i bias =
        _mm256_add_epi32(_mm256_set1_epi32(0x7FFF), _mm256_and_si256(high, _mm256_set1_epi32(1)));
    __m256 values = _mm256_castsi256_ps(bits);
    __m256i rounded =
        _mm256_blendv_epi8(_mm256_srli_epi32(_mm256_add_epi32(bits, bias), 16),
                           _mm256_or_si256(high, _mm256_set1_epi32(0x40)),
                           _mm256_castps_si256(_mm256_cmp_ps(values, values, _CMP_UNORD_Q)));
    return _mm_packus_epi32(_mm256_castsi256_si128(rounded), _mm256_extracti128_si256(rounded, 1));
}

__attribute__((target("avx2,f16c"))) static void narrow(uint8_t *dst, const uint8_t *src,
                                                        size_t count, bool brain)
{
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        __m256i bits = load(src + 4 * i);
        _mm_storeu_si128(
            (__m128i *)(dst + 2 * i),
            brain ? to_bfloat(bits)
                  : _mm256_cvtps_ph(_mm256_castsi256_ps(bits), _MM_FROUND_TO_NEAREST_INT));
    }
    if (i < count) slab_kernels_portable.narrow(dst + 2 * i, src + 4 * i, count - i, brain);
}
/* Eight integers take `bits` bytes, so one pattern of shuffles and shifts serves them all. */
AVX2 static void unpack(uint32_t *dst, const uint8_t *src, unsigned first, unsigned bits,
                        size_t count, uint32_t add)
{
    unsigned middle = first + 4 * bits;
    __m256i starts = _mm256_add_epi32(
        _mm256_mullo_epi16(_mm256_set1_epi32((int)bits), _mm256_setr_epi32(0, 1, 2, 3, 0, 1, 2, 3)),
        _mm256_setr_m128i(_mm_set1_epi32((int)first), _mm_set1_epi32((int)(middle % 8))));
    __m256i spread = _mm256_setr_epi32(0, 0x04040404, 0x08080808, 0x0C0C0C0C, 0, 0x04040404,
                                       0x08080808, 0x0C0C0C0C);
    __m256i bytes = _mm256_add_epi32(_mm256_shuffle_epi8(_mm256_srli_epi32(starts, 3), spread),
                                     _mm256_set1_epi32(0x00010203));
    __m256i left = _mm256_and_si256(starts, _mm256_set1_epi32(7)),
            right = _mm256_set1_epi32(32 - (int)bits), base = _mm256_set1_epi32((int)add);
    for (size_t i = 0; i < count; i += 8, src += bits) {
        __m256i words = _mm256_shuffle_epi8(
            _mm256_loadu2_m128i((const __m128i *)(src + middle / 8), (const __m128i *)src), bytes);
        _mm256_storeu_si256(
            (__m256i *)(dst + i),
            _mm256_add_epi32(_mm256_srlv_epi32(_mm256_sllv_epi32(words, left), right), base));
    }
}
const slab_kernels slab_kernels_avx2 = {
    "avx2", unshuffle, copy, swap, fence, narrow, unpack, slab_lz4_expand_avx2, interleave};

#endif
