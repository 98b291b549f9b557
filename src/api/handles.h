/* What is behind the public handles. */
#ifndef SLAB_API_HANDLES_H
#define SLAB_API_HANDLES_H

#include "api/store.h"
#include "read/read.h"

struct slab_array {
    slab_dataset *dataset;
    const slab_var *var;
    slab_array_info info;
};

struct slab_dataset {
    atomic_int references;
    slab_context *context;
    slab_manifest *manifest;
    slab_arena arena;
    slab_dataset_info info;
    slab_held_stores stores;
    slab_array *arrays; /* one for each of the manifest's variables */
    bool compared;      /* its join read the variables that it takes from one source alone */
    /* Set once, on first use, by api/persist.c; freed with the dataset. */
    _Atomic(slab_hash *) digest;
    _Atomic(slab_buf *) serialized;
};

slab_context *slab_context_retain(slab_context *context);
/* The context's engine in this process, built on first use and again after a fork. It is valid
 * while the context is. */
SLAB_CHECK slab_status slab_context_engine(slab_context *context, const slab_engine **out,
                                           slab_error *err);

/* Wraps a sealed manifest, taking over the caller's reference even on failure. */
SLAB_CHECK slab_status slab_dataset_wrap(slab_context *context, slab_manifest *manifest,
                                         slab_dataset **out, slab_error *err);
slab_dataset *slab_dataset_retain(slab_dataset *dataset);
/* Describes `var`, which need not be one of the dataset's own, in `arena`. */
SLAB_CHECK slab_status slab_array_init(slab_array *array, slab_dataset *dataset,
                                       const slab_var *var, slab_arena *arena, slab_error *err);

/* Copies a caller's size-prefixed struct, which may be NULL or from another version of the header,
 * over the defaults in `ours`. */
SLAB_CHECK slab_status slab_struct_import(void *ours, size_t size, const void *theirs,
                                          slab_error *err);
/* Copies as much of `ours` as the caller's size-prefixed struct has room for. */
void slab_struct_export(void *theirs, const void *ours, size_t size);

#endif
