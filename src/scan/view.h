/* What a scan goes through: a selection of a variable, seen as an array of its own. */
#ifndef SLAB_SCAN_VIEW_H
#define SLAB_SCAN_VIEW_H

#include "base/box.h"
#include "read/read.h"

/* What a variable-length element is taken to need, with its text. */
#define SLAB_STRING_BYTES 128

typedef struct slab_scan_view {
    const slab_manifest *manifest;
    const slab_var *var;
    slab_index index[SLAB_MAX_RANK]; /* for each axis of `var`; no start is negative */
    /* An axis of `var` that is not among `axes` is in every box whole, unless it is pointwise
     * and so advances with the first such axis. */
    int rank;
    int axes[SLAB_MAX_RANK]; /* rising */
    int64_t shape[SLAB_MAX_RANK];
    bool decode;
    slab_dtype type;                  /* of the values as they are loaded */
    const struct slab_value_map *map; /* that makes them of that type, or NULL */
} slab_scan_view;

/* Checks a request, of which it takes `index`, `decode` and `dtype`. Lists are not copied. */
SLAB_CHECK slab_status slab_scan_view_init(slab_scan_view *view, const slab_engine *engine,
                                           const slab_var_request *request, slab_error *err);

/* The bytes at one position of the view. */
int64_t slab_scan_view_item(const slab_scan_view *view);

/* Loads a box into the corner of an array in C order that has `shape`. Only for views whose
 * positions are single elements. */
SLAB_CHECK slab_status slab_scan_view_read_within(const slab_engine *engine,
                                                  const slab_scan_view *view, const slab_box *box,
                                                  const int64_t *shape, void *out, slab_error *err);
/* Loads a box in C order. */
SLAB_CHECK slab_status slab_scan_view_read(const slab_engine *engine, const slab_scan_view *view,
                                           const slab_box *box, void *out, slab_error *err);

#endif
