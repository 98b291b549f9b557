/* Undoing the bit shuffle of Blosc, Blosc2 and HDF5's bitshuffle filter. */
#ifndef SLAB_CODEC_BIT_PLANES_H
#define SLAB_CODEC_BIT_PLANES_H

#include <stddef.h>
#include <stdint.h>

/* Turns a bit-shuffled block, which it spoils, into a byte-shuffled one. Each plane of bytes is
 * stored as eight rows, one for each bit. */
void slab_bits_to_planes(uint8_t *bits, uint8_t *planes, size_t size, size_t item_size);

/* Turns a bit-shuffled block into its `count` items, in place. `spare` is as large, and `count` a
 * multiple of 8. */
void slab_bits_unshuffle(uint8_t *block, uint8_t *spare, size_t count, size_t item_size);

#endif
