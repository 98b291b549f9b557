/* The read chunk of a view: the smallest box that its source is decoded in. Reading any of it costs
 * as much as reading all of it. */
#ifndef SLAB_SCAN_READ_CHUNK_H
#define SLAB_SCAN_READ_CHUNK_H

#include "scan/view.h"

typedef struct slab_read_chunk {
    slab_scan_view view;
    const slab_part *part;         /* the largest, which stands for all on the axes they share */
    int64_t stored[SLAB_MAX_RANK]; /* its shape on the variable's axes */
    int64_t shape[SLAB_MAX_RANK];  /* how many selected elements that spans on the view's */
    double bytes;
    bool compressed;
    bool divided; /* it is a run of a larger chunk, whose own blocks may begin anywhere */
    bool remote;
} slab_read_chunk;

void slab_read_chunk_init(slab_read_chunk *out, const slab_scan_view *view);

/* The first position along `axis` that shares a read chunk with `position`. Parts may be ragged, so
 * this need not be a multiple of anything. Without a `part`, chunks are regular. */
int64_t slab_read_chunk_start(const slab_read_chunk *chunk, int axis, int64_t position);

/* About how many are decoded along `axis` if it is read `length` positions at a time. */
double slab_read_chunk_touches(const slab_read_chunk *chunk, int axis, int64_t length);

#endif
