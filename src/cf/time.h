/* Whether a variable is a time, and what its numbers count.
 *
 * Bounds take the attributes that they lack from their `parent`, which may be NULL. */
#ifndef SLAB_CF_TIME_H
#define SLAB_CF_TIME_H

#include "base/calendar.h"
#include "manifest/manifest.h"

/* Whether it counts from a date, even if its units or its calendar are not understood. */
bool slab_var_is_dated(const slab_var *var, const slab_var *parent);
/* Dated, or a duration by its type or by xarray's mark. Units such as "s" alone do not count. */
bool slab_var_is_time(const slab_var *var, const slab_var *parent);

/* False unless it holds dates or durations that are understood. */
bool slab_var_frame(const slab_var *var, const slab_var *parent, slab_time_frame *out);
/* Like slab_var_frame for dates, but SLAB_ERR_ARGUMENT with the cause if it has none. */
SLAB_CHECK slab_status slab_var_dated_frame(const slab_var *var, const slab_var *parent,
                                            slab_time_frame *out, slab_error *err);
/* The calendar that `calendar` names or else `month_lengths` defines. False if it is unknown. */
bool slab_var_calendar(const slab_var *var, const slab_var *parent, slab_calendar *out);

#endif
