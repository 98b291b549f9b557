/* The fields by which dates are selected and grouped, with the names and values of xarray's. */
#ifndef SLAB_BASE_CALENDAR_FIELDS_H
#define SLAB_BASE_CALENDAR_FIELDS_H

#include "base/calendar.h"

typedef enum slab_calendar_field {
    SLAB_FIELD_YEAR,
    SLAB_FIELD_SEASON, /* an index into slab_calendar_seasons */
    SLAB_FIELD_QUARTER,
    SLAB_FIELD_MONTH,
    SLAB_FIELD_DAY,
    SLAB_FIELD_DAYOFYEAR,
    SLAB_FIELD_DAYOFWEEK, /* Monday is 0 */
    SLAB_FIELD_HOUR,
    SLAB_FIELD_MINUTE,
    SLAB_FIELD_SECOND,
    SLAB_FIELD_COUNT
} slab_calendar_field;

extern const char *const slab_calendar_field_names[SLAB_FIELD_COUNT];
/* "DJF", "MAM", "JJA" and "SON". */
extern const char *const slab_calendar_seasons[4];

SLAB_CHECK bool slab_calendar_field_parse(const char *name, size_t size, slab_calendar_field *out);
int64_t slab_calendar_field_of(slab_calendar calendar, slab_instant instant,
                               slab_calendar_field field);

#endif
