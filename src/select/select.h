/* Selections written as text. */
#ifndef SLAB_SELECT_SELECT_H
#define SLAB_SELECT_SELECT_H

#include "read/read.h"

/* What one text takes along its dimension. Positions are never negative. */
typedef struct slab_select_indexer {
    slab_index index; /* a `list` is to be freed with slab_free */
    bool dropped;     /* a single position was named */
} slab_select_indexer;

/* The axis of `var` that "name=..." names, or -1. If `by_value`, the name may also be that of an
 * auxiliary coordinate along it. */
SLAB_CHECK slab_status slab_select_indexer_axis(const slab_manifest *manifest, const slab_var *var,
                                                const char *text, bool by_value, int *axis,
                                                slab_error *err);

/* Applies "name=..." to `axis` of `var`: as positions, or if `by_value` as values of the
 * coordinate of that name, which is read. */
SLAB_CHECK slab_status slab_select_resolve(const slab_engine *engine, const slab_manifest *manifest,
                                           const slab_var *var, int axis, const char *text,
                                           bool by_value, slab_select_indexer *out,
                                           slab_error *err);

#endif
