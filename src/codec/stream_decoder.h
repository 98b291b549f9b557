/* Incremental zstd, gzip, zlib and bz2 decoders. They accept what codec/inflate.c does. */
#ifndef SLAB_CODEC_STREAM_DECODER_H
#define SLAB_CODEC_STREAM_DECODER_H

#include "codec/chain.h"

/* Four bytes for each of a block's 900,000, and the tables. */
#define SLAB_BZ2_MEMORY ((uint64_t)3800000)

/* The bytes that may still be allocated. */
typedef struct slab_alloc_limit {
    uint64_t left;
    bool exceeded;
} slab_alloc_limit;

/* Uninitialised memory, or NULL. */
void *slab_alloc_limit_take(slab_alloc_limit *allowance, size_t size);
/* Harmless on NULL. */
void slab_alloc_limit_give(slab_alloc_limit *allowance, void *memory);
/* The error for a NULL from slab_alloc_limit_take. */
slab_status slab_alloc_limit_fail(const slab_alloc_limit *allowance, slab_error *err);

/* Input not yet decoded. `refill`, unless NULL, is called when there is none, and leaves none at
 * the end. */
typedef struct slab_decoder_input {
    const uint8_t *data;
    size_t size;
    slab_status (*refill)(struct slab_decoder_input *feed, slab_error *err);
    void *arg;
} slab_decoder_input;

typedef struct slab_stream_decoder slab_stream_decoder;

/* What a pump allocates for data that starts with `head` and decodes to `size` bytes. */
uint64_t slab_stream_decoder_memory(slab_codec_id id, const uint8_t *head, size_t got,
                                    uint64_t size);
/* The feed and the allowance outlive the pump. */
SLAB_CHECK slab_status slab_stream_decoder_new(slab_codec_id id, slab_decoder_input *feed,
                                               slab_alloc_limit *allowance,
                                               slab_stream_decoder **out, slab_error *err);
/* Gives fewer than `size` bytes only at the end of the data, when its checksums have passed. */
SLAB_CHECK slab_status slab_stream_decoder_read(slab_stream_decoder *pump, uint8_t *out,
                                                size_t size, size_t *got, slab_error *err);
/* Harmless on NULL. */
void slab_stream_decoder_free(slab_stream_decoder *pump);

#endif
