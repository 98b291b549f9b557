/* LZF, BloscLZ and Snappy. They are decoded here because each takes about twenty lines, and because
 * single Blosc blocks must be decoded, for which c-blosc exports no decoder. */
#ifndef SLAB_CODEC_LZ_H
#define SLAB_CODEC_LZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each is true if all of the input decodes to exactly `size` bytes. */
bool slab_lz_expand_blosclz(const uint8_t *in, size_t in_size, uint8_t *out, size_t size);
bool slab_lz_expand_snappy(const uint8_t *in, size_t in_size, uint8_t *out, size_t size);

#endif
