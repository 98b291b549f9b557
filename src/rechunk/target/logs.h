/* Entering finished tasks in the journal, and finding out which are finished.
 *
 * Each process writes logs of its own, so none needs a lock. */
#ifndef SLAB_RECHUNK_TARGET_LOGS_H
#define SLAB_RECHUNK_TARGET_LOGS_H

#include "rechunk/writer.h"

SLAB_CHECK slab_status slab_writer_log(slab_writer *writer, const slab_journal_entry *records,
                                       size_t count, slab_error *err);
/* Reads the logs that are new, and marks the tasks that are finished or no longer needed. */
SLAB_CHECK slab_status slab_writer_catch_up(slab_writer *writer, slab_error *err);
void slab_writer_mark(slab_writer *writer, uint64_t task);
bool slab_writer_step_finished(const slab_writer *writer, const slab_rechunk_step *step);

#endif
