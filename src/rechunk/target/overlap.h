/* Keeping a target clear of its sources. */
#ifndef SLAB_RECHUNK_TARGET_OVERLAP_H
#define SLAB_RECHUNK_TARGET_OVERLAP_H

#include "rechunk/writer.h"

/* SLAB_ERR_EXISTS if the target holds a source, or lies in one. */
SLAB_CHECK slab_status slab_rechunk_check_disjoint(const slab_writer *writer, slab_error *err);

#endif
