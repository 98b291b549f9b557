/* Grouping times: by a field of their dates, or into the periods of a frequency. */
#ifndef SLAB_REDUCE_PERIODS_H
#define SLAB_REDUCE_PERIODS_H

#include "base/arena.h"
#include "base/calendar_fields.h"

typedef struct slab_time_groups {
    int32_t *labels; /* for each time */
    int64_t count;
    int64_t *fields;      /* by a field: its value in each group */
    slab_instant *edges;  /* by periods: count + 1 of them */
    bool labelled_by_end; /* by their last day */
} slab_time_groups;

/* Groups are in xarray's order. */
SLAB_CHECK slab_status slab_time_groups_by(slab_calendar calendar, const slab_instant *times,
                                           size_t count, slab_calendar_field field,
                                           slab_arena *arena, slab_time_groups *out,
                                           slab_error *err);
/* `frequency` is as pandas spells it. The times must rise, and there is at least one. */
SLAB_CHECK slab_status slab_time_groups_every(slab_calendar calendar, const slab_instant *times,
                                              size_t count, const char *frequency,
                                              slab_arena *arena, slab_time_groups *out,
                                              slab_error *err);

#endif
