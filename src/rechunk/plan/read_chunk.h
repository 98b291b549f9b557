/* The grain of a source: the units it is decoded in, measured along the axes of the result.
 * Reading any of a grain costs as much as reading all of it. */
#ifndef SLAB_RECHUNK_PLAN_READ_CHUNK_H
#define SLAB_RECHUNK_PLAN_READ_CHUNK_H

#include "rechunk/output.h"

typedef struct slab_read_chunk {
    const slab_output *output;
    const slab_part *part;         /* the largest, which stands for all on the axes they share */
    int64_t stored[SLAB_MAX_RANK]; /* its shape on the variable's axes */
    int64_t shape[SLAB_MAX_RANK];  /* how many selected elements that spans on the result's */
    double bytes;
    bool compressed;
    bool remote;
} slab_read_chunk;

void slab_read_chunk_of(const slab_output *output, slab_read_chunk *out);

/* The first position along `axis` that shares a grain with `position`. Parts may be ragged, so this
 * need not be a multiple of anything. */
int64_t slab_read_chunk_start(const slab_read_chunk *grain, int axis, int64_t position);

/* About how many grains are decoded along `axis` if it is read `length` positions at a time. */
double slab_read_chunk_touches(const slab_read_chunk *grain, int axis, int64_t length);

#endif
