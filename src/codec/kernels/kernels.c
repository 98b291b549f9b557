/* The portable kernels, and the choice among tables. */
#include "codec/kernels/kernels.h"

#include "codec/half.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

/* Inlined with a constant size, so that the compiler can unroll it. */
static inline void gather(uint8_t *restrict dst, slab_planes planes, size_t first, size_t count,
                          size_t size)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t b = 0; b < size; b++) dst[i * size + b] = planes.at[b][first + i];
    }
}

static void interleave(uint8_t *dst, const slab_planes *planes, size_t first, size_t count,
                       size_t size, bool stream)
{
    (void)stream;
    switch (size) {
    case 2: gather(dst, *planes, first, count, 2); break;
    case 4: gather(dst, *planes, first, count, 4); break;
    default: gather(dst, *planes, first, count, 8); break;
    }
}

static void unshuffle(uint8_t *dst, const uint8_t *src, size_t plane, size_t count, size_t size,
                      bool stream)
{
    if (slab_planes_suit(size)) {
        slab_planes planes = slab_planes_spaced(src, plane, size);
        interleave(dst, &planes, 0, count, size, stream);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t b = 0; b < size; b++) dst[i * size + b] = src[b * plane + i];
    }
}

static void copy(uint8_t *dst, const uint8_t *src, size_t bytes, bool stream)
{
    (void)stream;
    memcpy(dst, src, bytes);
}

static inline void reverse(uint8_t *dst, const uint8_t *src, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t word = 0;
        memcpy(&word, src + i * size, size);
        word = __builtin_bswap64(word) >> (64 - 8 * size);
        memcpy(dst + i * size, &word, size);
    }
}

static void swap(uint8_t *dst, const uint8_t *src, size_t count, size_t size)
{
    switch (size) {
    case 2: reverse(dst, src, count, 2); break;
    case 4: reverse(dst, src, count, 4); break;
    default: reverse(dst, src, count, 8); break;
    }
}

static void narrow(uint8_t *dst, const uint8_t *src, size_t count, bool brain)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        float value;
        memcpy(&bits, src + 4 * i, 4);
        memcpy(&value, &bits, 4);
        uint16_t half;
        if (isnan(value))
            half = (uint16_t)(brain ? bits >> 16 | 0x40
                                    : (bits >> 16 & 0x8000) | 0x7E00 | (bits >> 13 & 0x3FF));
        else
            half = brain ? (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16)
                         : slab_half_from(value);
        memcpy(dst + 2 * i, &half, 2);
    }
}
static void unpack(uint32_t *dst, const uint8_t *src, unsigned first, unsigned bits, size_t count,
                   uint32_t add)
{
    for (size_t i = 0, at = first; i < count; i++, at += bits) {
        uint64_t word;
        memcpy(&word, src + at / 8, sizeof word);
        dst[i] = (uint32_t)(__builtin_bswap64(word) << at % 8 >> 1 >> (63 - bits)) + add;
    }
}
static void fence(void)
{
}

const slab_kernels slab_kernels_portable = {"portable", unshuffle, copy, swap,      fence,
                                            narrow,     unpack,    NULL, interleave};

static const slab_kernels *best = &slab_kernels_portable;

#if defined(__x86_64__)
static bool has_f16c(void)
{
    unsigned a, b, c, d;
    return __get_cpuid(1, &a, &b, &c, &d) && c & bit_F16C;
}
#endif
static void choose(void)
{
    const char *forced = getenv("HYPERSLAB_KERNELS");
    if (forced && strcmp(forced, "portable") == 0) return;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && has_f16c()) best = &slab_kernels_avx2;
#elif defined(__aarch64__)
    best = &slab_kernels_neon;
#endif
}

const slab_kernels *slab_kernels_best(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose);
    return best;
}
