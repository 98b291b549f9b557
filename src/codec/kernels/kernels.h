/* Vector kernels. One table for each instruction set; all give the same bytes. Pointers need no
 * alignment, and sources and destinations do not overlap. */
#ifndef SLAB_CODEC_KERNELS_KERNELS_H
#define SLAB_CODEC_KERNELS_KERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Marks a static function of plain loops, to be compiled for AVX2 too and chosen when the library
 * loads. That choice runs too early for the sanitizers. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__) &&                \
    !defined(__SANITIZE_THREAD__)
#define SLAB_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define SLAB_VECTORISED
#endif

#define SLAB_KERNEL_MAX_BITS 25
#define SLAB_KERNEL_OVERREAD 64
/* Byte b of item i is at[b][i]. */
typedef struct slab_planes {
    const uint8_t *at[8];
} slab_planes;

static inline bool slab_planes_suit(size_t size)
{
    return size == 2 || size == 4 || size == 8;
}

/* Planes that are `plane` bytes apart. */
static inline slab_planes slab_planes_spaced(const uint8_t *src, size_t plane, size_t size)
{
    slab_planes planes = {{0}};
    for (size_t b = 0; b < size; b++) planes.at[b] = src + b * plane;
    return planes;
}
typedef struct slab_kernels {
    const char *name;
    /* Gathers `count` items of `size` bytes, whose byte b is at src[b * plane + i]. With `stream`
     * the stores may bypass the CPU's cache, and `fence` must follow before another thread looks.
     */
    void (*unshuffle)(uint8_t *dst, const uint8_t *src, size_t plane, size_t count, size_t size,
                      bool stream);
    void (*copy)(uint8_t *dst, const uint8_t *src, size_t bytes, bool stream);
    /* Reverses each of `count` words of 2, 4 or 8 bytes. Here `dst` may equal `src`. */
    void (*swap)(uint8_t *dst, const uint8_t *src, size_t count, size_t size);
    void (*fence)(void);
    /* Rounds floats to the nearest float16, or with `brain` bfloat16; ties go to even. */
    void (*narrow)(uint8_t *dst, const uint8_t *src, size_t count, bool brain);
    /* Takes `count` big-endian integers of `bits` from bit `first`, below 8, and adds to each. It
     * may read SLAB_KERNEL_OVERREAD bytes more, and write up to 7 integers more. */
    void (*unpack)(uint32_t *dst, const uint8_t *src, unsigned first, unsigned bits, size_t count,
                   uint32_t add);
    /* Decodes an LZ4 block, which must give exactly `size` bytes. NULL where liblz4 is used. */
    bool (*lz4)(const uint8_t *in, size_t in_size, uint8_t *out, size_t size);
    /* `unshuffle` for items of 2, 4 or 8 bytes, from item `first` of planes that lie anywhere. */
    void (*interleave)(uint8_t *dst, const slab_planes *planes, size_t first, size_t count,
                       size_t size, bool stream);
} slab_kernels;

/* The best table for this CPU. HYPERSLAB_KERNELS=portable forces the portable one. */
const slab_kernels *slab_kernels_best(void);

extern const slab_kernels slab_kernels_portable;
#if defined(__x86_64__)
extern const slab_kernels slab_kernels_avx2;
bool slab_lz4_expand_avx2(const uint8_t *in, size_t in_size, uint8_t *out, size_t size);
#elif defined(__aarch64__)
extern const slab_kernels slab_kernels_neon;
#endif

#endif
