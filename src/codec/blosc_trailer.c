#include "codec/blosc_trailer.h"

#include "base/bytes.h"
#include "codec/encode.h"

#include <string.h>

static const uint8_t signature[8] = {'s', 'l', 'a', 'b', 'c', 'r', 'c', '1'};
#define TRAILER_SIZE (sizeof signature + sizeof(uint32_t))

static uint32_t crc_of(const slab_blocks *blocks, uint32_t index, const uint8_t *block, size_t size)
{
    uint32_t facts[] = {blocks->flags, blocks->item_size,       blocks->size, blocks->block_size,
                        index,         slab_crc32c(block, size)};
    return slab_crc32c(facts, sizeof facts);
}

size_t slab_blosc_trailer_add(const slab_blocks *blocks, uint32_t index, uint8_t *block,
                              size_t size)
{
    /* One bit of the header marks a chunk as plain bytes, with no blocks to check. The padding
     * makes the chunk's length odd where such a chunk's would be even, so that bit cannot flip
     * unseen. */
    size_t parity = index == 0 && blocks->size % 2 == 0;
    if (size % 2 != parity) block[size++] = 0;
    uint32_t crc = crc_of(blocks, index, block, size);
    memcpy(mempcpy(block + size, signature, sizeof signature), &crc, sizeof crc);
    return size + TRAILER_SIZE;
}

bool slab_blosc_trailer_differs(const slab_blocks *blocks, uint32_t index, const uint8_t *block,
                                size_t size)
{
    if (size < TRAILER_SIZE) return false;
    const uint8_t *trailer = block + size - TRAILER_SIZE;
    return memcmp(trailer, signature, sizeof signature) == 0 &&
           slab_load_le(trailer + sizeof signature, 4) !=
               crc_of(blocks, index, block, size - TRAILER_SIZE);
}
