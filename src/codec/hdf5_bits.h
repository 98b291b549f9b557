/* HDF5's integers that use only some of their bits, and its filters that pack bits. */
#ifndef SLAB_CODEC_HDF5_BITS_H
#define SLAB_CODEC_HDF5_BITS_H

#include "codec/codec.h"

/* The first of the `params` of these codecs holds the size of an element in its low byte, and: */
enum {
    SLAB_BITS_BIG_ENDIAN = 0x100,
    SLAB_BITS_SIGNED = 0x200,
    SLAB_BITS_FLOAT = 0x400,
    SLAB_BITS_HAS_FILL = 0x800,
    SLAB_BITS_UNPACKED = 0x1000 /* the filter leaves chunks as they are */
};

/* Makes plain integers, in the same byte order, by the `params` of SLAB_CODEC_PRECISION: those
 * flags, the count of bits, and the place of the lowest. `out` may be `in`. */
void slab_bits_widen(const uint32_t *params, const uint8_t *in, uint8_t *out, size_t count);

#endif
