/* Where results go. */
#ifndef SLAB_REDUCE_RESULTS_H
#define SLAB_REDUCE_RESULTS_H

#include "reduce/spec.h"

/* Each statistic's layers, one after the other; a layer has the cells of `region` in C order. */
typedef struct slab_reduce_results {
    slab_box region; /* whole along the axes that are reduced */
    int64_t cells;
    int64_t strides[SLAB_MAX_RANK];
    uint8_t *out[SLAB_STAT_KINDS];
} slab_reduce_results;

/* The caller's buffers, which are checked. */
SLAB_CHECK slab_status slab_reduce_results_given(slab_reduce_results *results,
                                                 const slab_reduce_spec *spec, slab_error *err);
/* Lays out those of `region` end to end at `memory`, which may be NULL. Returns their size. */
size_t slab_reduce_results_packed(slab_reduce_results *results, const slab_reduce_spec *spec,
                                  const slab_box *region, uint8_t *memory);
/* Stores `count` values of `type` from cell `first` of a layer on. */
void slab_reduce_results_store(const slab_reduce_results *results, const slab_reduce_spec *spec,
                               slab_stat stat, int64_t layer, int64_t first, const void *values,
                               slab_dtype type, size_t count);
/* Stores those of the groups that have no members, which nothing else touches. */
void slab_reduce_results_fill_empty(const slab_reduce_results *results,
                                    const slab_reduce_spec *spec);
/* `from` has a region within that of `to`. */
void slab_reduce_results_copy(const slab_reduce_results *to, const slab_reduce_results *from,
                              const slab_reduce_spec *spec);

#endif
