/* The values of a coordinate, in a form that compares across types, packing and epochs. */
#ifndef SLAB_RECHUNK_APPEND_LABELS_H
#define SLAB_RECHUNK_APPEND_LABELS_H

#include "base/calendar.h"
#include "scan/view.h"
#include "select/subset.h"

typedef struct slab_append_label {
    __int128 exact; /* an instant, an integer or a hash of text */
    double real;    /* any other number, or else NaN */
} slab_append_label;

typedef struct slab_append_labels {
    slab_append_label *items;
    int64_t count;
    const slab_var *var;
    const void *stored; /* NULL for text */
    bool timed;
    slab_time_frame frame;
} slab_append_labels;

/* Reads what is `taken` of `var`, or with NULL all of it, into the arena. */
SLAB_CHECK slab_status slab_append_labels_read(const slab_engine *engine,
                                               const slab_manifest *manifest, const slab_var *var,
                                               const slab_subset_var *taken, slab_arena *arena,
                                               slab_append_labels *out, slab_error *err);
/* Below, at or above 0. Floats are equal within their rounding, or with `spacing` a share of that.
 */
int slab_append_labels_compare(const slab_append_labels *a, int64_t i, const slab_append_labels *b,
                               int64_t k, double spacing);
void slab_append_label_text(const slab_append_labels *labels, int64_t index, char text[64]);

#endif
