/* Writing Blosc chunks, whole or one block at a time. Each block ends in a checksum, which is why
 * c-blosc does not write them: see blosc_trailer.h.
 *
 * A chunk is a 16-byte header, whose last 4 bytes are the chunk's stored size, then the 32-bit
 * offset of each block, then the blocks. */
#ifndef SLAB_CODEC_BLOSC_ENCODE_H
#define SLAB_CODEC_BLOSC_ENCODE_H

#include "codec/encode.h"

#define SLAB_BLOSC_HEADER 16
#define SLAB_BLOSC_SIZE_AT 12

typedef struct slab_blosc_shape {
    slab_compressor compressor;
    uint32_t item_size;
    uint32_t size;       /* of the chunk, decoded */
    uint32_t block_size; /* whole items; only the last block may be shorter */
} slab_blosc_shape;

/* These three are slab_encode_bound, slab_encode_extra and slab_encoder_run for Blosc. */
uint64_t slab_blosc_bound(slab_compressor compressor, uint64_t size);
uint64_t slab_blosc_memory(slab_compressor compressor, uint64_t size);
SLAB_CHECK slab_status slab_blosc_encode(slab_compressor compressor, slab_zstd_encoder *zstd,
                                         const uint8_t *data, size_t size, uint32_t item_size,
                                         uint8_t *out, size_t *encoded, slab_error *err);

/* Whether a chunk of `size` bytes is sure to fit Blosc's 31-bit lengths. */
bool slab_blosc_holds(slab_compressor compressor, uint64_t size);
/* Whether chunks of `size` bytes can be written in blocks. */
bool slab_blosc_by_blocks(slab_compressor compressor, uint32_t item_size, uint64_t size);
void slab_blosc_header(const slab_blosc_shape *shape, uint8_t header[SLAB_BLOSC_SIZE_AT]);

/* The most that a block of `size` bytes can encode to. */
size_t slab_blosc_block_bound(size_t size);
/* Encodes block `index` to `out`, which has room for the bound, and overwrites as many bytes at
 * `spare` as the block has. `zstd` takes no more than slab_blosc_memory says for that size. */
SLAB_CHECK slab_status slab_blosc_encode_block(const slab_blosc_shape *shape,
                                               slab_zstd_encoder *zstd, uint32_t index,
                                               const uint8_t *data, uint8_t *spare, uint8_t *out,
                                               size_t *encoded, slab_error *err);

#endif
