/* Decoding a whole chunk, and the memory that it takes. */
#ifndef SLAB_CODEC_DECODE_H
#define SLAB_CODEC_DECODE_H

#include "codec/chain.h"

typedef struct slab_decode_requirements {
    slab_access access;
    bool verified;          /* a checksum step covers the chunk, so it must be read to its end */
    uint64_t encoded_bound; /* no sane encoder stores the chunk in more */
    uint64_t scratch;       /* for slab_decode */
    uint64_t extra;         /* that libraries allocate in slab_decode, beyond SLAB_WORKBUF_STATE */
} slab_decode_requirements;

/* Cheap enough to call for each chunk. */
slab_decode_requirements slab_chunk_requirements(const slab_chunk_pipeline *pipeline);

/* Where a chunk is decoded. */
typedef struct slab_workspace {
    uint8_t *scratch;      /* of slab_decode_requirements.scratch bytes */
    slab_workbuf *workbuf; /* lends its codec state */
    /* Unless NULL, space for the plain chunk. It is used if that saves the caller a copy. */
    uint8_t *destination;
} slab_workspace;

/* Decodes a chunk in the workspace, or points into `encoded`. The chunk must decode to exactly its
 * size, but if only `wanted` < size leading bytes are needed, a decoder may stop once it has them
 * and give a shorter, unshuffled view. Corruption is SLAB_ERR_FORMAT and names the codec. */
SLAB_CHECK slab_status slab_decode(const slab_chunk_pipeline *pipeline, const uint8_t *encoded,
                                   size_t size, uint64_t wanted, slab_workspace work,
                                   slab_decoded *out, slab_error *err);

/* Decodes a chunk of unknown decoded size (variable-length strings) into `out`; SLAB_ERR_BUDGET if
 * a step would give more than `limit` bytes. */
SLAB_CHECK slab_status slab_decode_unsized(slab_chain chain, const uint8_t *encoded, size_t size,
                                           uint64_t limit, slab_workbuf *workbuf, slab_buf *out,
                                           slab_error *err);

#endif
