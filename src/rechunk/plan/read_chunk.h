/* An array of a rechunk's result, as a scan sees it. */
#ifndef SLAB_RECHUNK_PLAN_READ_CHUNK_H
#define SLAB_RECHUNK_PLAN_READ_CHUNK_H

#include "rechunk/output.h"
#include "scan/read_chunk.h"

void slab_read_chunk_of(const slab_output *output, slab_read_chunk *out);

#endif
