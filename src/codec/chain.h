/* Codec chains: what lies between a chunk's elements and its stored bytes.
 *
 * Every step maps bytes to bytes. Axis order and byte order are not steps: they belong to the
 * layout, and the reader applies them as it stores elements. Nothing here allocates data buffers:
 * the caller asks how much scratch a chunk needs and passes it in. Decoders trust no input. */
#ifndef SLAB_CODEC_CHAIN_H
#define SLAB_CODEC_CHAIN_H

#include "base/hash.h"
#include "codec/codec.h"

#define SLAB_MAX_CODECS 16
#define SLAB_MAX_SHARD_DEPTH 8

/* Steps in the order that encoding applies them. Codecs that decode to their input, such as
 * bitround, are left out. */
typedef struct slab_chain {
    const slab_codec *steps;
    int count;
} slab_chain;

/* A shard's index: an offset and a length for each inner chunk, in C order unless `order` says. */
typedef struct slab_shard_index {
    slab_chain chain; /* checksums only */
    bool big_endian;
    bool at_start;
    const uint8_t *order; /* the grid's axes from slowest to fastest; NULL for C order */
} slab_shard_index;

/* A shard inside other codecs. Decodes to `shape` in C order. */
typedef struct slab_shard_codec {
    int rank;
    const int64_t *shape;
    const int64_t *inner;
    const uint8_t *inner_order; /* axes of an inner chunk from slowest to fastest, or NULL */
    uint32_t item_size;
    const void *fill; /* one element, in the byte order of the inner chunks */
    slab_chain chain; /* of an inner chunk */
    slab_shard_index index;
} slab_shard_codec;

/* One chunk's codecs and size. */
typedef struct slab_chunk_pipeline {
    slab_chain chain;
    uint32_t filter_mask; /* bit i: step i was not applied to this chunk */
    uint64_t size;        /* decoded bytes */
} slab_chunk_pipeline;

/* The smallest units that a chunk can be read in. */
typedef enum slab_access {
    SLAB_ACCESS_RAW,    /* any run of bytes */
    SLAB_ACCESS_BLOCKS, /* the blocks of codec/blosc_decode.h */
    SLAB_ACCESS_STREAM, /* any prefix, in little memory, through codec/stream.h */
    SLAB_ACCESS_WHOLE
} slab_access;

/* The steps that were applied to one chunk; `sizes[i]` bounds what `steps[i]` decodes to. */
typedef struct slab_chain_applied {
    int count;
    const slab_codec *steps[SLAB_MAX_CODECS];
    uint64_t sizes[SLAB_MAX_CODECS + 1];
} slab_chain_applied;

void slab_chain_apply(const slab_chunk_pipeline *pipeline, slab_chain_applied *out);
slab_access slab_chain_access(const slab_chain_applied *applied);

/* Whether a chain from an untrusted source is safe to pass to the functions here. */
bool slab_chain_valid(slab_chain chain);
/* Differs between chains that decode differently. */
slab_hash slab_chain_hash(slab_chain chain);
/* Appends text such as "shuffle, zlib", or "none". */
void slab_chain_describe(slab_chain chain, slab_buf *out);

#endif
