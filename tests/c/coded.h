/* Encoding with the reference libraries, and decoding with exactly the memory a chain asks for. */
#ifndef TESTS_CODED_H
#define TESTS_CODED_H

#include "codec/stream.h"

/* Smooth little-endian integers with noise in their low bits and some constant stretches. */
slab_buf sample_bytes(size_t size, uint64_t seed);
/* Appends `data` as one step encodes it; for compressors, checksums and the shuffle. */
void encode_step(const slab_codec *codec, const void *data, size_t size, slab_buf *out);
slab_buf encode_chain(slab_chain chain, const slab_buf *plain);

/* Each replaces `out` with the unshuffled result. */
slab_status decode_whole(const slab_chunk_pipeline *coding, const void *encoded, size_t size,
                         uint64_t wanted, slab_buf *out, slab_error *err);
slab_status decode_blocks(const void *encoded, size_t stored, uint64_t size, slab_buf *out,
                          slab_error *err);
/* Asks the store for `piece` bytes at a time, and the stream for `step`. */
slab_status decode_stream(const slab_chunk_pipeline *coding, const void *encoded, size_t size,
                          size_t piece, size_t step, slab_buf *out, slab_error *err);

#endif
