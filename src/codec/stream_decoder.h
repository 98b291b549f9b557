/* Incremental zstd, gzip, zlib and bz2 decoders. They accept what codec/inflate.c does. */
#ifndef SLAB_CODEC_STREAM_DECODER_H
#define SLAB_CODEC_STREAM_DECODER_H

#include "codec/chain.h"

/* Four bytes for each of a block's 900,000, and the tables. */
#define SLAB_BZ2_MEMORY ((uint64_t)3800000)

/* The bytes that may still be allocated. */
typedef struct slab_allowance {
    uint64_t left;
    bool exceeded;
} slab_allowance;

/* Uninitialised memory, or NULL. */
void *slab_allowance_take(slab_allowance *allowance, size_t size);
/* Harmless on NULL. */
void slab_allowance_give(slab_allowance *allowance, void *memory);
/* The error for a NULL from slab_allowance_take. */
slab_status slab_allowance_fail(const slab_allowance *allowance, slab_error *err);

/* Input not yet decoded. `refill`, unless NULL, is called when there is none, and leaves none at
 * the end. */
typedef struct slab_feed {
    const uint8_t *data;
    size_t size;
    slab_status (*refill)(struct slab_feed *feed, slab_error *err);
    void *arg;
} slab_feed;

typedef struct slab_pump slab_pump;

/* What a pump allocates for data that starts with `head` and decodes to `size` bytes. */
uint64_t slab_pump_memory(slab_codec_id id, const uint8_t *head, size_t got, uint64_t size);
/* The feed and the allowance outlive the pump. */
SLAB_CHECK slab_status slab_pump_new(slab_codec_id id, slab_feed *feed, slab_allowance *allowance,
                                     slab_pump **out, slab_error *err);
/* Gives fewer than `size` bytes only at the end of the data, when its checksums have passed. */
SLAB_CHECK slab_status slab_pump_read(slab_pump *pump, uint8_t *out, size_t size, size_t *got,
                                      slab_error *err);
/* Harmless on NULL. */
void slab_pump_free(slab_pump *pump);

#endif
