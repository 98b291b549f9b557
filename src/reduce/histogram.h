/* Quantiles of more values than fit in memory, and still exact.
 *
 * A float has a key whose bits order it. Each pass counts the values by their next digit, among
 * those whose earlier digits are the wanted value's, and so learns that digit too. */
#ifndef SLAB_REDUCE_HISTOGRAM_H
#define SLAB_REDUCE_HISTOGRAM_H

#include "reduce/plan.h"
#include "reduce/results.h"

uint64_t slab_histogram_cell_bytes(const slab_reduce_spec *spec, int digit_bits);
int slab_histogram_passes(const slab_reduce_spec *spec, int digit_bits);

/* Stores all the statistics of a column. `memory` has the bytes that its cells need. */
SLAB_CHECK slab_status slab_histogram_reduce(slab_reduce_plan *plan, const slab_box *column,
                                             void *memory, const slab_reduce_results *results,
                                             slab_error *err);

#endif
