/* Kernels for 64-bit Arm. Its cores detect runs of whole-line stores and bypass the cache on their
 * own, so `stream` has nothing to add. */
#include "codec/kernels/kernels.h"

#if defined(__aarch64__)

#include <arm_neon.h>
#include <string.h>

/* Sixteen items of eight bytes: pairs of planes become 16-bit words, stored four abreast. */
static inline void gather8(uint8_t *dst, const slab_planes *planes, size_t first)
{
    uint16x8x4_t low, high;
    for (size_t pair = 0; pair < 4; pair++) {
        uint8x16_t even = vld1q_u8(planes->at[2 * pair] + first);
        uint8x16_t odd = vld1q_u8(planes->at[2 * pair + 1] + first);
        low.val[pair] = vreinterpretq_u16_u8(vzip1q_u8(even, odd));
        high.val[pair] = vreinterpretq_u16_u8(vzip2q_u8(even, odd));
    }
    vst4q_u16((uint16_t *)(void *)dst, low);
    vst4q_u16((uint16_t *)(void *)(dst + 64), high);
}

static void interleave(uint8_t *dst, const slab_planes *planes, size_t first, size_t count,
                       size_t size, bool stream)
{
    const slab_planes from = *planes; /* which stores cannot be taken to change */
    size_t i = 0;
    for (; size == 2 && i + 16 <= count; i += 16)
        vst2q_u8(dst + 2 * i, ((uint8x16x2_t){{vld1q_u8(from.at[0] + first + i),
                                               vld1q_u8(from.at[1] + first + i)}}));
    for (; size == 4 && i + 16 <= count; i += 16) {
        uint8x16x4_t bytes;
        for (size_t b = 0; b < 4; b++) bytes.val[b] = vld1q_u8(from.at[b] + first + i);
        vst4q_u8(dst + 4 * i, bytes);
    }
    for (; size == 8 && i + 16 <= count; i += 16) gather8(dst + 8 * i, &from, first + i);
    slab_kernels_portable.interleave(dst + i * size, planes, first + i, count - i, size, stream);
}

static void unshuffle(uint8_t *dst, const uint8_t *src, size_t plane, size_t count, size_t size,
                      bool stream)
{
    if (slab_planes_suit(size)) {
        slab_planes planes = slab_planes_spaced(src, plane, size);
        interleave(dst, &planes, 0, count, size, stream);
    } else {
        slab_kernels_portable.unshuffle(dst, src, plane, count, size, stream);
    }
}

static void copy(uint8_t *dst, const uint8_t *src, size_t bytes, bool stream)
{
    (void)stream;
    memcpy(dst, src, bytes);
}

static void swap(uint8_t *dst, const uint8_t *src, size_t count, size_t size)
{
    size_t bytes = count * size, at = 0;
    for (; at + 16 <= bytes; at += 16) {
        uint8x16_t words = vld1q_u8(src + at);
        vst1q_u8(dst + at, size == 2   ? vrev16q_u8(words)
                           : size == 4 ? vrev32q_u8(words)
                                       : vrev64q_u8(words));
    }
    slab_kernels_portable.swap(dst + at, src + at, (bytes - at) / size, size);
}

static void fence(void)
{
}

static uint16x4_t to_bfloat(uint32x4_t bits)
{
    uint32x4_t odd = vandq_u32(vshrq_n_u32(bits, 16), vdupq_n_u32(1));
    uint32x4_t rounded = vaddq_u32(bits, vaddq_u32(odd, vdupq_n_u32(0x7FFF)));
    float32x4_t values = vreinterpretq_f32_u32(bits);
    return vshrn_n_u32(
        vbslq_u32(vceqq_f32(values, values), rounded, vorrq_u32(bits, vdupq_n_u32(0x400000))), 16);
}

static void narrow(uint8_t *dst, const uint8_t *src, size_t count, bool brain)
{
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        uint32x4_t bits = vreinterpretq_u32_u8(vld1q_u8(src + 4 * i));
        uint16x4_t halves = brain ? to_bfloat(bits)
                                  : vreinterpret_u16_f16(vcvt_f16_f32(vreinterpretq_f32_u32(bits)));
        vst1_u8(dst + 2 * i, vreinterpret_u8_u16(halves));
    }
    if (i < count) slab_kernels_portable.narrow(dst + 2 * i, src + 4 * i, count - i, brain);
}
static void unpack(uint32_t *dst, const uint8_t *src, unsigned first, unsigned bits, size_t count,
                   uint32_t add)
{
    uint32x4_t offsets = vmulq_n_u32((uint32x4_t){0, 1, 2, 3}, bits);
    for (size_t i = 0, at = first; i < count; i += 4, at += 4 * (size_t)bits) {
        uint32x4_t starts = vaddq_u32(offsets, vdupq_n_u32(at % 8));
        uint32x4_t bytes = vmlaq_n_u32(vdupq_n_u32(0x00010203), vshrq_n_u32(starts, 3), 0x01010101);
        uint32x4_t words =
            vreinterpretq_u32_u8(vqtbl1q_u8(vld1q_u8(src + at / 8), vreinterpretq_u8_u32(bytes)));
        words = vshlq_u32(words, vreinterpretq_s32_u32(vandq_u32(starts, vdupq_n_u32(7))));
        vst1q_u32(dst + i,
                  vaddq_u32(vshlq_u32(words, vdupq_n_s32((int)bits - 32)), vdupq_n_u32(add)));
    }
}
const slab_kernels slab_kernels_neon = {"neon", unshuffle, copy, swap,      fence,
                                        narrow, unpack,    NULL, interleave};

#endif
