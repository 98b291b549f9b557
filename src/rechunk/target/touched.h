/* Which parts of a variable a selection reads, and which of their chunks or shards. */
#ifndef SLAB_RECHUNK_TARGET_TOUCHED_H
#define SLAB_RECHUNK_TARGET_TOUCHED_H

#include "manifest/manifest.h"

typedef struct slab_touched_selection {
    const slab_var *var;
    slab_index axes[SLAB_MAX_RANK]; /* in rising order */
} slab_touched_selection;

/* Every combination of some positions along each axis of a part's grid. */
typedef struct slab_touched {
    int rank;
    const struct slab_touched_axis {
        const int64_t *positions; /* rising */
        size_t count;
    } *axes;
    uint64_t count;
} slab_touched;

SLAB_CHECK slab_status slab_touched_selection_of(const slab_var *var, const slab_index *index,
                                                 slab_arena *arena, slab_touched_selection *out,
                                                 slab_error *err);
bool slab_touched_part(const slab_touched_selection *selection, const slab_part *part);
SLAB_CHECK slab_status slab_touched_chunks(const slab_touched_selection *selection,
                                           const slab_part *part, slab_arena *arena,
                                           slab_touched *out, slab_error *err);

/* The position of one of them, which are numbered from 0. */
void slab_touched_at(const slab_touched *touched, uint64_t number, int64_t *position);
/* `chunk` is numbered over the part's whole grid, as a table's entry is. */
bool slab_touched_has(const slab_touched *touched, const slab_part *part, uint64_t chunk);

#endif
