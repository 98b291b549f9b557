/* Chunks with SLAB_ACCESS_BLOCKS: Blosc frames, whose blocks decode on their own. */
#ifndef SLAB_CODEC_BLOSC_DECODE_H
#define SLAB_CODEC_BLOSC_DECODE_H

#include "codec/chain.h"
#include "codec/kernels/kernels.h"

#define SLAB_BLOCKS_HEADER 16

/* Plain data, so it can be cached. */
typedef struct slab_blocks {
    uint32_t size;    /* decoded bytes in the chunk */
    uint32_t encoded; /* stored bytes that the header claims */
    uint32_t
        block_size; /* decoded bytes in each block but the last; need not hold whole elements */
    uint32_t count;
    uint32_t table_end; /* the header and block table are the bytes before this */
    uint8_t flags;
    uint8_t item_size;
    bool raw; /* no blocks: the plain bytes follow the header */
} slab_blocks;

typedef struct slab_block_range {
    uint32_t offset; /* from the chunk's first byte */
    uint32_t size;
} slab_block_range;

/* Reads the header from the first `got` bytes of a chunk that is stored in `stored` bytes and must
 * decode to `size`. */
SLAB_CHECK slab_status slab_blocks_parse(const uint8_t *head, size_t got, uint64_t stored,
                                         uint64_t size, slab_blocks *out, slab_error *err);
/* Fills `count` ranges from the chunk's first `table_end` bytes. Blocks may be in any order. */
SLAB_CHECK slab_status slab_blocks_locate(const slab_blocks *blocks, const uint8_t *head,
                                          slab_block_range *ranges, slab_error *err);
uint64_t slab_blocks_scratch(const slab_blocks *blocks);
/* Decodes block `index` from the bytes of its range, as slab_decode does a chunk. */
SLAB_CHECK slab_status slab_blocks_decode(const slab_blocks *blocks, uint32_t index,
                                          const uint8_t *encoded, size_t size, uint8_t *scratch,
                                          slab_workbuf *workbuf, slab_decoded *out,
                                          slab_error *err);

/* Whether block `index` has a stream for each byte of elements of `size`, and planes suit those. */
bool slab_blocks_have_planes(const slab_blocks *blocks, uint32_t index, size_t size);
/* If so: slab_blocks_decode, but a stream that was not compressed stays where it is. */
SLAB_CHECK slab_status slab_blocks_decode_planes(const slab_blocks *blocks, uint32_t index,
                                                 const uint8_t *encoded, size_t size,
                                                 uint8_t *scratch, slab_workbuf *workbuf,
                                                 slab_planes *out, slab_error *err);
/* Decompresses one stream of a block. `format` is the top three bits of the header's flags. Leaves
 * the message for corrupt data to the caller. */
SLAB_CHECK slab_status slab_blosc_expand_stream(int format, slab_decoded in, uint8_t *out,
                                                size_t size, slab_workbuf *workbuf,
                                                slab_error *err);

#endif
