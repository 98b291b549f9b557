/* Incremental zstd, gzip, zlib and bz2 decoders. They accept what the codecs of those names do. */
#ifndef SLAB_CODEC_STREAM_DECODER_H
#define SLAB_CODEC_STREAM_DECODER_H

#include "codec/chain.h"

/* Four bytes for each of a block's 900,000, and the tables. */
#define SLAB_BZ2_MEMORY ((uint64_t)3800000)

/* The bytes that may still be allocated. */
typedef struct slab_stream_limit {
    uint64_t left;
    bool exceeded;
} slab_stream_limit;

/* Uninitialised memory, or NULL. */
void *slab_stream_limit_alloc(slab_stream_limit *limit, size_t size);
/* Harmless on NULL. */
void slab_stream_limit_free(slab_stream_limit *limit, void *memory);
/* The error for a NULL from slab_stream_limit_alloc. */
slab_status slab_stream_limit_fail(const slab_stream_limit *limit, slab_error *err);

/* Input not yet decoded. `refill`, unless NULL, is called when there is none, and leaves none at
 * the end. */
typedef struct slab_stream_decoder_input {
    const uint8_t *data;
    size_t size;
    slab_status (*refill)(struct slab_stream_decoder_input *input, slab_error *err);
    void *arg;
} slab_stream_decoder_input;

typedef struct slab_stream_decoder slab_stream_decoder;

/* What a decoder allocates for data that starts with `head` and decodes to `size` bytes. */
uint64_t slab_stream_decoder_memory(slab_codec_id id, const uint8_t *head, size_t got,
                                    uint64_t size);
/* Whether such data may end in a checksum. */
bool slab_stream_decoder_has_checksum(slab_codec_id id, const uint8_t *head, size_t got,
                                      uint64_t size);
/* The input and the limit outlive the decoder. */
SLAB_CHECK slab_status slab_stream_decoder_new(slab_codec_id id, slab_stream_decoder_input *input,
                                               slab_stream_limit *limit, slab_stream_decoder **out,
                                               slab_error *err);
/* Gives fewer than `size` bytes only at the end of the data, when its checksums have passed. */
SLAB_CHECK slab_status slab_stream_decoder_read(slab_stream_decoder *decoder, uint8_t *out,
                                                size_t size, size_t *got, slab_error *err);
/* Harmless on NULL. */
void slab_stream_decoder_free(slab_stream_decoder *decoder);

#endif
