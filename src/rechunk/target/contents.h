/* What the journal of a finished target records about it, so that changes to it show. */
#ifndef SLAB_RECHUNK_TARGET_CONTENTS_H
#define SLAB_RECHUNK_TARGET_CONTENTS_H

#include "rechunk/target/nodes.h"
#include "rechunk/writer.h"

/* Whether the root's metadata is as `header` records, and no chunk or document has come, gone or
 * been written since. */
SLAB_CHECK slab_status slab_target_contents_unchanged(const slab_writer *writer,
                                                      const slab_journal_header *header, bool *out,
                                                      slab_error *err);
/* Writes the journal of a finished target, with that record and the chunks that `nodes` have.
 * `header` gives the request and the sources, and on success becomes what was written, without a
 * body. */
SLAB_CHECK slab_status slab_target_contents_record(const slab_writer *writer,
                                                   slab_target_nodes *nodes,
                                                   slab_journal_header *header, slab_error *err);

#endif
