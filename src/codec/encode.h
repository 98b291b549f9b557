/* The compressors that hyperslab writes. */
#ifndef SLAB_CODEC_ENCODE_H
#define SLAB_CODEC_ENCODE_H

#include "codec/chain.h"

typedef enum slab_compressor_id {
    SLAB_COMPRESS_NONE,
    SLAB_COMPRESS_BLOSC_LZ4, /* both Blosc kinds shuffle bytes */
    SLAB_COMPRESS_BLOSC_ZSTD,
    SLAB_COMPRESS_ZSTD,
    SLAB_COMPRESS_GZIP
} slab_compressor_id;

typedef struct slab_compressor {
    slab_compressor_id id;
    int level;
} slab_compressor;

/* Parses "blosc-lz4", "blosc-zstd", "zstd", "gzip" or "none", with an optional ":level". */
SLAB_CHECK slab_status slab_compressor_parse(const char *text, slab_compressor *out,
                                             slab_error *err);
/* The most that `size` bytes can encode to. */
uint64_t slab_encode_bound(slab_compressor compressor, uint64_t size);
/* What slab_encode allocates itself, to be charged as a space's `extra`. */
uint64_t slab_encode_extra(slab_compressor compressor, uint64_t size, uint32_t item_size);
/* `out` has room for the bound. Equal input gives equal output. */
SLAB_CHECK slab_status slab_encode(slab_compressor compressor, const uint8_t *data, size_t size,
                                   uint32_t item_size, uint8_t *out, size_t *encoded,
                                   slab_error *err);

uint32_t slab_crc32c(const void *data, size_t size);

#endif
