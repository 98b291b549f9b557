/* Codec chains: what lies between a chunk's elements and its stored bytes.
 *
 * Every step maps bytes to bytes. Axis order and byte order are not steps: they belong to the
 * layout, and the reader applies them as it stores elements. Nothing here allocates data buffers:
 * the caller asks how much scratch a chunk needs and passes it in. Decoders trust no input. */
#ifndef SLAB_CODEC_CHAIN_H
#define SLAB_CODEC_CHAIN_H

#include "base/budget.h"
#include "base/bytes.h"
#include "base/dtype.h"
#include "base/hash.h"
#include "codec/decoded.h"

#define SLAB_MAX_CODECS 16
#define SLAB_MAX_SHARD_DEPTH 8

/* These numbers are stored in index files and pickles. */
typedef enum slab_codec_id {
    SLAB_CODEC_BLOSC = 1,
    SLAB_CODEC_ZSTD = 2,
    SLAB_CODEC_GZIP = 3,
    SLAB_CODEC_ZLIB = 4,
    SLAB_CODEC_LZ4 = 5, /* numcodecs' framing */
    SLAB_CODEC_BZ2 = 6,
    SLAB_CODEC_SZIP = 7,    /* HDF5's; `params` are its four client values */
    SLAB_CODEC_SHUFFLE = 8, /* of `item_size`; bytes left over stay at the end */
    SLAB_CODEC_CRC32C = 9,  /* the checksums go at the end unless `at_start` */
    SLAB_CODEC_CRC32 = 10,
    SLAB_CODEC_ADLER32 = 11,
    SLAB_CODEC_FLETCHER32 = 12,
    SLAB_CODEC_DELTA = 13, /* from `decoded` to `encoded` elements */
    SLAB_CODEC_SCALE_OFFSET =
        14,                   /* numcodecs' fixedscaleoffset; likewise, with `scale`, `offset` */
    SLAB_CODEC_CAST = 15,     /* astype and quantize; likewise */
    SLAB_CODEC_SHARD = 16,    /* a shard that can only be decoded whole */
    SLAB_CODEC_HDF5_LZ4 = 17, /* filter 32004 */
    SLAB_CODEC_LZF = 18,      /* filter 32000 */
    SLAB_CODEC_UNKNOWN = 19,  /* an HDF5 filter, numbered params[0], that only `skip` gets past */
    /* HDF5 strings of `item_size` bytes become padded with NUL. They are stored padded with spaces
     * if params[0] is ' ', and else end at their first NUL. */
    SLAB_CODEC_TEXT_PADDING = 20
} slab_codec_id;

typedef struct slab_stored_type {
    slab_dtype type;
    bool big_endian;
} slab_stored_type;

typedef struct slab_codec {
    slab_codec_id id;
    uint32_t item_size;
    bool at_start;
    uint32_t params[4];
    slab_stored_type decoded;
    slab_stored_type encoded;
    double scale;
    double offset;
    const struct slab_shard_codec *shard;
} slab_codec;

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
    uint32_t skip; /* bit i: step i was not applied to this chunk */
    uint64_t size; /* decoded bytes */
} slab_chunk_pipeline;

/* The smallest units that a chunk can be read in. */
typedef enum slab_access {
    SLAB_ACCESS_RAW,    /* any run of bytes */
    SLAB_ACCESS_BLOCKS, /* the blocks of codec/blosc_decode.h */
    SLAB_ACCESS_STREAM, /* any prefix, in little memory, through codec/stream.h */
    SLAB_ACCESS_WHOLE
} slab_access;

typedef struct slab_decode_requirements {
    slab_access access;
    bool verified;          /* a checksum step covers the chunk, so it must be read to its end */
    uint64_t encoded_bound; /* no sane encoder stores the chunk in more */
    uint64_t scratch;       /* for slab_decode */
    uint64_t extra;         /* that libraries allocate in slab_decode, beyond SLAB_WORKBUF_STATE */
} slab_decode_requirements;

/* Cheap enough to call for each chunk. */
slab_decode_requirements slab_chunk_requirements(const slab_chunk_pipeline *coding);

/* Where a chunk is decoded. */
typedef struct slab_workspace {
    uint8_t *scratch;    /* of slab_decode_requirements.scratch bytes */
    slab_workbuf *space; /* lends its codec state */
    /* Unless NULL, room for the plain chunk. It is used if that saves the caller a copy. */
    uint8_t *home;
} slab_workspace;

/* Decodes a chunk in the workspace, or points into `encoded`. The chunk must decode to exactly its
 * size, but if only `wanted` < size leading bytes are needed, a decoder may stop once it has them
 * and give a shorter, unshuffled view. Corruption is SLAB_ERR_FORMAT and names the codec. */
SLAB_CHECK slab_status slab_decode(const slab_chunk_pipeline *coding, const uint8_t *encoded,
                                   size_t size, uint64_t wanted, slab_workspace work,
                                   slab_decoded *out, slab_error *err);

/* Decodes a chunk of unknown decoded size (variable-length strings) into `out`; SLAB_ERR_BUDGET if
 * a step would give more than `limit` bytes. */
SLAB_CHECK slab_status slab_decode_unsized(slab_chain chain, const uint8_t *encoded, size_t size,
                                           uint64_t limit, slab_workbuf *space, slab_buf *out,
                                           slab_error *err);

/* Whether a chain from an untrusted source is safe to pass to the functions here. */
bool slab_chain_valid(slab_chain chain);
/* Differs between chains that decode differently. */
slab_hash slab_chain_hash(slab_chain chain);
/* Appends text such as "shuffle, zlib", or "none". */
void slab_chain_describe(slab_chain chain, slab_buf *out);

/* Whether `order` is NULL or a permutation of `rank` axes. */
bool slab_order_valid(const uint8_t *order, int rank);
/* As slab_chain_valid, for the index of a grid of `rank` axes. */
bool slab_shard_index_valid(const slab_shard_index *index, int rank);
/* The stored size of the index of a shard with `count` inner chunks. */
uint64_t slab_shard_index_size(const slab_shard_index *index, uint64_t count);
/* Verifies stored index bytes and turns them, in place, into 2 * count native integers at the start
 * of `bytes`. An absent chunk has both UINT64_MAX. */
SLAB_CHECK slab_status slab_shard_index_decode(const slab_shard_index *index, uint64_t count,
                                               uint8_t *bytes, slab_error *err);

#endif
