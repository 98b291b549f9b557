/* LZ4: bare blocks, and as codecs in numcodecs' framing and in HDF5's. */
#ifndef SLAB_CODEC_LZ4_H
#define SLAB_CODEC_LZ4_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* True if all of the input decodes to exactly `size` bytes. */
bool slab_lz4_expand(const uint8_t *in, size_t in_size, uint8_t *out, size_t size);

#endif
