/* Decoding one chunk as a stream, front to back, a piece at a time. */
#ifndef SLAB_READ_PIECE_DECODER_H
#define SLAB_READ_PIECE_DECODER_H

#include "read/chunk.h"
#include "read/revalidate.h"

typedef struct slab_piece_decoder {
    slab_chunk_read *chunk;
    slab_revalidator revalidator;
    uint64_t piece; /* decoded bytes, a whole number of elements */
    bool has_spare; /* the workbuf has a second piece, for the shared tiers to read into */
    /* From the chunk's first bytes. `memory` is the decoder's, and is 0 until they are seen. */
    uint64_t memory;
    size_t fetch;
    bool has_checksum;
    slab_workbuf *workbuf; /* starts with the piece that was decoded last */
    struct slab_stream *stream;
    uint64_t position; /* of the stream */
} slab_piece_decoder;

/* The budget that streaming a chunk is likely to take. */
uint64_t slab_piece_decoder_cost(const slab_chunk_pipeline *pipeline);

void slab_piece_decoder_init(slab_piece_decoder *self, slab_chunk_read *chunk);
/* The size of the piece at `at`. */
uint64_t slab_piece_decoder_size(const slab_piece_decoder *self, uint64_t at);
/* Reads the chunk's first bytes, unless that has been done. */
SLAB_CHECK slab_status slab_piece_decoder_inspect(slab_piece_decoder *self, slab_error *err);
/* Inspects, and waits for memory unless it has it. */
SLAB_CHECK slab_status slab_piece_decoder_acquire(slab_piece_decoder *self, slab_error *err);
/* Decodes up to the end of the piece at `at`. After the last piece, checks the end of the stream.
 */
SLAB_CHECK slab_status slab_piece_decoder_advance(slab_piece_decoder *self, uint64_t at,
                                                  slab_error *err);
/* Gives up the memory, and with it the position. */
void slab_piece_decoder_stop(slab_piece_decoder *self);
/* Adds decoding up to byte `end` to what slab_explain reports. */
void slab_piece_decoder_explain(const slab_piece_decoder *self, uint64_t end);

#endif
