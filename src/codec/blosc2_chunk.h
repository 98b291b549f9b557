/* A Blosc2 chunk: Blosc 1's layout, with a longer header that names up to six filters, and with
 * short forms for runs of one byte or one value.
 *
 * It is read here, with the stream decoders that Blosc 1 has, because Debian 12 lacks c-blosc2. */
#ifndef SLAB_CODEC_BLOSC2_CHUNK_H
#define SLAB_CODEC_BLOSC2_CHUNK_H

#include "codec/codec.h"

typedef struct slab_blosc2_chunk {
    const uint8_t *bytes;
    size_t stored;
    size_t size; /* decoded */
    size_t block_size;
    size_t item_size;
} slab_blosc2_chunk;

SLAB_CHECK slab_status slab_blosc2_chunk_parse(slab_cursor in, slab_blosc2_chunk *out,
                                               slab_error *err);
/* Decodes the block at byte `at` to `out`. `spare` is as large. `first` is the first block, decoded
 * before any other. */
SLAB_CHECK slab_status slab_blosc2_block(const slab_blosc2_chunk *chunk, size_t at,
                                         const uint8_t *first, uint8_t *out, uint8_t *spare,
                                         slab_workbuf *workbuf, slab_error *err);

#endif
