/* The checksum that ends each Blosc block that hyperslab writes.
 *
 * Blosc has none of its own, and one over a whole chunk would rule out reading a part. Decoders
 * find a block by its offset and stop where its streams do, so they never see what follows those:
 *
 *   0 or 1 bytes of padding, "slabcrc1", and a CRC-32C of 4 bytes
 *
 * The CRC covers the block as stored, its number, and the fields of the header that decide what it
 * decodes to. The digit is the version. */
#ifndef SLAB_CODEC_BLOSC_TRAILER_H
#define SLAB_CODEC_BLOSC_TRAILER_H

#include "codec/blosc_decode.h"

#define SLAB_BLOSC_TRAILER_LIMIT 13

/* Adds the trailer to the `size` bytes of block `index`, and returns their new number. */
size_t slab_blosc_trailer_add(const slab_blocks *blocks, uint32_t index, uint8_t *block,
                              size_t size);
/* Whether the `size` bytes of block `index` end in a trailer that they do not match. */
bool slab_blosc_trailer_differs(const slab_blocks *blocks, uint32_t index, const uint8_t *block,
                                size_t size);

#endif
