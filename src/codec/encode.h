/* The compressors that hyperslab writes. All but "none" write checksums. */
#ifndef SLAB_CODEC_ENCODE_H
#define SLAB_CODEC_ENCODE_H

#include "codec/chain.h"
#include "codec/zstd_encode.h"

/* The numbers are hashed into a rechunk's journal. */
typedef enum slab_compressor_id {
    SLAB_COMPRESS_NONE = 0,
    SLAB_COMPRESS_BLOSC_LZ4 = 1, /* both Blosc kinds shuffle bytes */
    SLAB_COMPRESS_BLOSC_ZSTD = 2,
    SLAB_COMPRESS_ZSTD = 3,
    SLAB_COMPRESS_GZIP = 4,
    SLAB_COMPRESS_ZLIB = 5
} slab_compressor_id;

typedef struct slab_compressor {
    slab_compressor_id id;
    int level;
} slab_compressor;

static inline bool slab_compressor_is_blosc(slab_compressor compressor)
{
    return compressor.id == SLAB_COMPRESS_BLOSC_LZ4 || compressor.id == SLAB_COMPRESS_BLOSC_ZSTD;
}

/* Parses a name, such as "blosc-lz4" or "none", with an optional ":level". */
SLAB_CHECK slab_status slab_compressor_parse(const char *text, slab_compressor *out,
                                             slab_error *err);
/* The name, which for Blosc is that of the compressor within. */
const char *slab_compressor_name(slab_compressor compressor);

/* The most that `size` bytes can encode to. */
uint64_t slab_encode_bound(slab_compressor compressor, uint64_t size);
/* What an encoder allocates itself, to be charged as a working buffer's `extra`. */
uint64_t slab_encode_extra(slab_compressor compressor, uint64_t size, uint32_t item_size);

/* Encodes one chunk after another, keeping its state. Set `compressor`, and zero the rest. */
typedef struct slab_encoder {
    slab_compressor compressor;
    slab_zstd_encoder zstd;
} slab_encoder;

/* `out` has room for the bound. Equal input gives equal output. */
SLAB_CHECK slab_status slab_encoder_run(slab_encoder *encoder, const uint8_t *data, size_t size,
                                        uint32_t item_size, uint8_t *out, size_t *encoded,
                                        slab_error *err);
void slab_encoder_release(slab_encoder *encoder);
/* The same for one chunk. */
SLAB_CHECK slab_status slab_encode(slab_compressor compressor, const uint8_t *data, size_t size,
                                   uint32_t item_size, uint8_t *out, size_t *encoded,
                                   slab_error *err);

uint32_t slab_crc32c(const void *data, size_t size);

#endif
