/* Taking a target, as its one writer or as a worker. */
#ifndef SLAB_RECHUNK_TARGET_TARGET_H
#define SLAB_RECHUNK_TARGET_TARGET_H

#include "rechunk/writer.h"

SLAB_CHECK slab_status slab_writer_begin(slab_writer *writer, slab_error *err);
SLAB_CHECK slab_status slab_writer_attach(slab_writer *writer, slab_error *err);

#endif
