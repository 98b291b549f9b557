/* Running a rechunk's tasks in this process. */
#ifndef SLAB_RECHUNK_RUNNER_H
#define SLAB_RECHUNK_RUNNER_H

#include "rechunk/writer.h"

/* Runs tasks, given in rising order, and logs them. */
SLAB_CHECK slab_status slab_writer_run(slab_writer *writer, const uint64_t *tasks, size_t count,
                                       slab_error *err);
/* Runs every task that is not finished. */
SLAB_CHECK slab_status slab_writer_run_rest(slab_writer *writer, slab_error *err);
/* Calls the progress function. */
SLAB_CHECK slab_status slab_writer_report(const slab_writer *writer, slab_error *err);

#endif
