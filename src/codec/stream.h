/* Chunks with SLAB_ACCESS_STREAM, decoded front to back in little memory: one zstd, gzip, zlib or
 * bz2 step, with any shuffle and checksums around it, and bare data under a checksum. */
#ifndef SLAB_CODEC_STREAM_H
#define SLAB_CODEC_STREAM_H

#include "codec/chain.h"

/* How many leading bytes slab_stream_memory looks at. */
#define SLAB_STREAM_HEAD 32

typedef struct slab_stream slab_stream;

/* The stored chunk. */
typedef struct slab_stream_input {
    slab_status (*read)(void *arg, uint64_t offset, size_t size, void *out, slab_error *err);
    void *arg;
    uint64_t size;
    size_t piece; /* bytes to ask for at a time */
} slab_stream_input;

/* All that a stream will allocate, given the chunk's first bytes, which tell zstd's window. The
 * caller charges it to the budget. */
uint64_t slab_stream_memory(const slab_chunk_pipeline *pipeline, const uint8_t *head, size_t got,
                            size_t piece);
/* Whether slab_stream_finish may check what came before, so that no byte is sure until it has. */
bool slab_stream_has_checksum(const slab_chunk_pipeline *pipeline, const uint8_t *head, size_t got);
/* The stream fails with SLAB_ERR_BUDGET rather than allocate more than `memory`. */
SLAB_CHECK slab_status slab_stream_open(const slab_chunk_pipeline *pipeline,
                                        const slab_stream_input *input, uint64_t memory,
                                        slab_stream **out, slab_error *err);
/* The next `size` decoded bytes, unshuffled. */
SLAB_CHECK slab_status slab_stream_read(slab_stream *stream, uint8_t *out, size_t size,
                                        slab_error *err);
/* After the last byte: checks that the chunk ends here, and its checksums. */
SLAB_CHECK slab_status slab_stream_finish(slab_stream *stream, slab_error *err);
/* Harmless on NULL. */
void slab_stream_close(slab_stream *stream);

#endif
