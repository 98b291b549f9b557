/* A subset of a dataset: some of its variables, and a selection of each. It says nothing of how a
 * format would store them. */
#ifndef SLAB_SELECT_SUBSET_H
#define SLAB_SELECT_SUBSET_H

#include "base/hash.h"
#include "read/read.h"

typedef struct slab_subset_var {
    const slab_var *var; /* the manifest's, or one that the selection made */
    size_t number;       /* of that variable in the manifest; past the last for the points' names */
    slab_hash changes;   /* of what the selection does beyond taking positions; zero for nothing */
    const slab_index *index; /* for each axis of `var` */
    int rank;                /* of what is left */
    const int *axes;         /* of `var`, for each axis that is left */
    const char *const *dims;
    const int64_t *shape;
    bool coordinate; /* as in slab_select_mark */
} slab_subset_var;

typedef struct slab_subset {
    const slab_manifest *manifest;
    slab_subset_var *vars; /* in the manifest's order */
    size_t var_count;
    slab_group *groups; /* parents first; none if the dataset is one array at the root */
    size_t group_count;
} slab_subset;

/* Applies `selector` to the variables `names` and to those that go with them (variables.h). It
 * reads the coordinates that the selector needs. All of `out` is in `arena` or in the manifest. */
SLAB_CHECK slab_status slab_subset_make(const slab_engine *engine, const slab_manifest *manifest,
                                        const char *const *names, size_t name_count,
                                        const slab_selector *selector, slab_arena *arena,
                                        slab_subset *out, slab_error *err);

#endif
