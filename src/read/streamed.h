/* A large compressed chunk, read in pieces, which are its cache units.
 *
 * A stream's checksum is at its end, so the first read of one goes that far, and keeps a digest: a
 * hash of each piece. Later reads stop at the last piece that they need and compare hashes. A piece
 * is cached under its hash, so none can be found before its stream has passed.
 *
 * A chunk that memory cannot hold, and that is read in part again and again, is decoded once more
 * into a temporary file. A pass over it is then linear, in whatever order its parts are asked for.
 */
#ifndef SLAB_READ_STREAMED_H
#define SLAB_READ_STREAMED_H

#include "read/chunk.h"

/* The caller adds the chunk to a failure's message. */
SLAB_CHECK slab_status slab_streamed_read(slab_chunk_read *chunk, slab_error *err);

#endif
