/* The transpose: copying boxes out of what a task has loaded. */
#ifndef SLAB_RECHUNK_SINK_GATHER_H
#define SLAB_RECHUNK_SINK_GATHER_H

#include "base/box.h"

/* A box in memory. With a tiling it is stored piece by piece, as slab_piece_offset says, so pieces
 * are read from scratch straight into place. Without one it is in C order. */
typedef struct slab_tiled_buffer {
    uint8_t *data;
    size_t item_size;
    slab_box box;
    const slab_tiles *tiling;
} slab_tiled_buffer;

/* A box to fill in C order. What lies outside the source is left as it is. */
typedef struct slab_gather_target {
    slab_box box;
    uint8_t *out;
} slab_gather_target;

#define SLAB_GATHER_MAX_TARGETS 32

/* Neighbouring boxes share cache lines of the source, so they are copied together, a few rows of
 * each in turn. */
void slab_gather(const slab_tiled_buffer *source, const slab_gather_target *targets, size_t count);

/* The same, with `fill` in what lies outside the source. */
void slab_gather_padded(const slab_tiled_buffer *source, const slab_gather_target *targets,
                        size_t count, const void *fill);

/* Whether every item of `data` has the bytes of `fill`. */
bool slab_all_fill(const uint8_t *data, size_t size, const void *fill, size_t item_size);

#endif
