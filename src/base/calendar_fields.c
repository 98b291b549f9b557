#include "base/calendar_fields.h"

#include <string.h>

const char *const slab_calendar_field_names[SLAB_FIELD_COUNT] = {
    "year",      "season",    "quarter", "month",  "day",
    "dayofyear", "dayofweek", "hour",    "minute", "second"};

const char *const slab_calendar_seasons[4] = {"DJF", "MAM", "JJA", "SON"};

bool slab_calendar_field_parse(const char *name, size_t size, slab_calendar_field *out)
{
    for (*out = 0; *out < SLAB_FIELD_COUNT; ++*out) {
        const char *known = slab_calendar_field_names[*out];
        if (strlen(known) == size && memcmp(known, name, size) == 0) return true;
    }
    return false;
}

static int64_t day_of_year(slab_calendar calendar, slab_instant midnight, int64_t year)
{
    slab_instant start = 0;
    if (!slab_instant_of(calendar, &(slab_date){.year = year, .month = 1, .day = 1}, &start))
        return 0;
    return (int64_t)((midnight - start) / SLAB_DAY) + 1;
}

/* Model calendars have no real week. As in cftime, theirs starts on the first day of year 0. */
static int64_t day_of_week(slab_calendar calendar, slab_instant midnight)
{
    slab_instant monday = (slab_instant)4 * SLAB_DAY;
    bool real = calendar.kind <= SLAB_CALENDAR_JULIAN || calendar.kind == SLAB_CALENDAR_TAI;
    if (!real && !slab_instant_of(calendar, &(slab_date){.month = 1, .day = 1}, &monday)) return 0;
    return (int64_t)(((midnight - monday) / SLAB_DAY % 7 + 7) % 7);
}

int64_t slab_calendar_field_of(slab_calendar calendar, slab_instant instant,
                               slab_calendar_field field)
{
    slab_date date = slab_date_of(calendar, instant);
    int64_t seconds = date.clock / SLAB_SECOND;
    switch (field) {
    case SLAB_FIELD_YEAR: return date.year;
    case SLAB_FIELD_SEASON: return date.month % 12 / 3;
    case SLAB_FIELD_QUARTER: return (date.month + 2) / 3;
    case SLAB_FIELD_MONTH: return date.month;
    case SLAB_FIELD_DAY: return date.day;
    case SLAB_FIELD_DAYOFYEAR: return day_of_year(calendar, instant - date.clock, date.year);
    case SLAB_FIELD_DAYOFWEEK: return day_of_week(calendar, instant - date.clock);
    case SLAB_FIELD_HOUR: return seconds / 3600;
    case SLAB_FIELD_MINUTE: return seconds / 60 % 60;
    default: return seconds % 60;
    }
}
