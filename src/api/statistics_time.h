/* The times of slab_statistics: the groups that they fall in, and the coordinates that describe
 * those. */
#ifndef SLAB_API_STATISTICS_TIME_H
#define SLAB_API_STATISTICS_TIME_H

#include "api/handles.h"
#include "reduce/periods.h"
#include "select/subset.h"

typedef struct slab_statistics_time {
    const slab_subset_var *coordinate; /* of the dimension of dates that is reduced; or NULL */
    const char *dim;
    slab_time_frame frame;
    slab_instant ends[2];
    slab_time_groups groups; /* no labels if there are none */
    const char *group_dim;
} slab_statistics_time;

bool slab_statistics_reduce_dim(const slab_statistics_options *options, const char *dim);
SLAB_CHECK slab_status slab_statistics_time_init(slab_statistics_time *time,
                                                 const slab_engine *engine,
                                                 const slab_subset *subset,
                                                 const slab_statistics_options *options,
                                                 slab_arena *arena, slab_error *err);
/* Adds the groups' labels, and the time with its bounds. */
SLAB_CHECK slab_status slab_statistics_time_add(const slab_statistics_time *time,
                                                slab_builder *builder, slab_arena *arena,
                                                slab_error *err);

#endif
