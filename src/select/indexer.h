/* What one indexer takes along one dimension. */
#ifndef SLAB_SELECT_INDEXER_H
#define SLAB_SELECT_INDEXER_H

#include "read/read.h"
#include "select/lookup.h"

/* What all the indexers of a selection share. */
typedef struct slab_select_scope {
    const slab_engine *engine;
    const slab_manifest *manifest;
    slab_arena *arena;
    slab_lookup_method method;
    slab_value tolerance;
} slab_select_scope;

/* An indexer, with what its name means to the variables of one group. */
typedef struct slab_select_binding {
    const slab_indexer *indexer;
    const char *dim;
    const slab_var *coordinate; /* NULL if there is none, or it selects by position */
    bool by_field;
    slab_calendar_field field;
} slab_select_binding;

/* Positions are never negative, and lists are in the scope's arena. */
typedef struct slab_select_taken {
    slab_index index;
    bool dropped;              /* a single position was named */
    const slab_var *longitude; /* with `turns` as in slab_lookup; or NULL */
    const int32_t *turns;
} slab_select_taken;

/* Checks the form of a caller's indexer. */
SLAB_CHECK slab_status slab_select_indexer_check(const slab_indexer *indexer, slab_error *err);
void slab_select_indexer_bind(const slab_manifest *manifest, const slab_var *var,
                              const slab_indexer *indexer, slab_select_binding *out);
/* Reads the coordinate if it selects by value. */
SLAB_CHECK slab_status slab_select_indexer_resolve(const slab_select_scope *scope,
                                                   const slab_select_binding *binding,
                                                   int64_t length, slab_select_taken *out,
                                                   slab_error *err);
/* Reads the stored values of a coordinate, to be freed with slab_values_free. */
SLAB_CHECK slab_status slab_select_read_coordinate(const slab_select_scope *scope,
                                                   const slab_var *var, void **values,
                                                   slab_error *err);

#endif
