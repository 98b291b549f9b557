/* A writer's hold on its target: the lock, and the header of the journal. */
#ifndef SLAB_RECHUNK_TARGET_STATE_H
#define SLAB_RECHUNK_TARGET_STATE_H

#include "rechunk/writer.h"

/* `out->body` points into `bytes`, which the caller releases even after a failure. */
SLAB_CHECK slab_status slab_journal_read(const slab_io *io, const char *url, slab_buf *bytes,
                                         slab_journal_header *out, slab_error *err);
/* Fails if the writer has lost its lock. */
SLAB_CHECK slab_status slab_journal_write(const slab_writer *writer, const char *url,
                                          const slab_journal_header *header, slab_error *err);

/* Keeps a copy of `body` for the writer's header. */
SLAB_CHECK slab_status slab_writer_set_body(slab_writer *writer, const void *body, size_t size,
                                            slab_error *err);
/* Writes the writer's own header, in `phase`. */
SLAB_CHECK slab_status slab_writer_set_phase(slab_writer *writer, slab_journal_phase phase,
                                             slab_error *err);
/* Takes the lock, unless the writer has it. */
SLAB_CHECK slab_status slab_writer_lock(slab_writer *writer, slab_error *err);
/* Fails unless the target is still this run's. */
SLAB_CHECK slab_status slab_writer_check(slab_writer *writer, slab_error *err);
/* Says whether the writer builds beside an old store, which decides where its journal and chunks
 * go. */
void slab_writer_set_replacing(slab_writer *writer, bool replacing);

#endif
