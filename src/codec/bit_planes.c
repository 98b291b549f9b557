#include "codec/bit_planes.h"

#include "codec/kernels/kernels.h"

#include <string.h>

typedef uint64_t lanes __attribute__((vector_size(16)));

/* Transposes the 8 x 8 bits that each column of bytes makes across eight rows. */
static inline void transpose_bits(uint8_t *rows, size_t stride, size_t columns)
{
    static const uint64_t masks[] = {0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f};
    lanes row[8] = {0};
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) memcpy(&row[i], rows + i * stride, columns);
#pragma GCC unroll 3
    for (int level = 0; level < 3; level++) {
        int gap = 1 << level;
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) {
            if (i & gap) continue;
            lanes differing = (row[i] >> gap ^ row[i | gap]) & masks[level];
            row[i | gap] ^= differing;
            row[i] ^= differing << gap;
        }
    }
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) memcpy(rows + i * stride, &row[i], columns);
}

void slab_bits_to_planes(uint8_t *bits, uint8_t *planes, size_t size, size_t item_size)
{
    size_t items = size / item_size, stride = items / 8, done = 0;
    for (; done < items * item_size; done += items) {
        size_t column = 0;
        for (; column + sizeof(lanes) <= stride; column += sizeof(lanes))
            transpose_bits(bits + done + column, stride, sizeof(lanes));
        if (column < stride) transpose_bits(bits + done + column, stride, stride - column);
        slab_kernels_best()->unshuffle(planes + done, bits + done, stride, stride, 8, false);
    }
    memcpy(planes + done, bits + done, size - done);
}

void slab_bits_unshuffle(uint8_t *block, uint8_t *spare, size_t count, size_t item_size)
{
    slab_bits_to_planes(block, spare, count * item_size, item_size);
    slab_kernels_best()->unshuffle(block, spare, count, count, item_size, false);
}
