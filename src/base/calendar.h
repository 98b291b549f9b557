/* The calendars of the CF conventions, and their units of time. No calendar has leap seconds. */
#ifndef SLAB_BASE_CALENDAR_H
#define SLAB_BASE_CALENDAR_H

#include "base/error.h"

typedef enum slab_calendar_kind {
    SLAB_CALENDAR_STANDARD, /* Julian up to 1582-10-04, then Gregorian from 1582-10-15 */
    SLAB_CALENDAR_PROLEPTIC,
    SLAB_CALENDAR_JULIAN,
    SLAB_CALENDAR_NOLEAP,
    SLAB_CALENDAR_ALL_LEAP,
    SLAB_CALENDAR_360_DAY,
    SLAB_CALENDAR_TAI,
    SLAB_CALENDAR_DEFINED /* by the lengths of its months */
} slab_calendar_kind;

/* All but `kind` is zero unless it is DEFINED. There is no padding, so it may be hashed. */
typedef struct slab_calendar {
    slab_calendar_kind kind;
    int16_t month_lengths[12];
    int16_t leap_month; /* has one more day every fourth year; 0 if none has */
    int16_t leap_year;  /* one of those years, from 0 to 3 */
} slab_calendar;

#define SLAB_CALENDAR(name) ((slab_calendar){.kind = SLAB_CALENDAR_##name})

/* Nanoseconds since 1970-01-01. The first three calendars count from the Gregorian one, so they
 * give a real moment the same number. */
typedef __int128 slab_instant;

#define SLAB_MICROSECOND ((int64_t)1000)
#define SLAB_SECOND ((int64_t)1000000000)
#define SLAB_DAY (86400 * SLAB_SECOND)
/* 1582-10-15, from which the standard and the proleptic calendar agree. */
#define SLAB_GREGORIAN_START ((slab_instant) - 141427 * SLAB_DAY)

typedef enum slab_date_field {
    SLAB_DATE_YEAR,
    SLAB_DATE_MONTH,
    SLAB_DATE_DAY,
    SLAB_DATE_HOUR,
    SLAB_DATE_MINUTE,
    SLAB_DATE_SECOND,
    SLAB_DATE_FRACTION
} slab_date_field;

/* In the standard and Julian calendars the year before 1 is -1; in the others it is 0. */
typedef struct slab_date {
    int64_t year;
    int month;
    int day;
    int64_t clock;        /* nanoseconds since midnight */
    int zone;             /* minutes east of UTC */
    slab_date_field last; /* the finest field that was written */
    int year_digits;      /* as written */
} slab_date;

/* Takes any synonym in any case. NULL is the standard calendar. */
SLAB_CHECK bool slab_calendar_parse(const char *name, slab_calendar *out);
/* A calendar of 12 months, or the named one that has the same. `leap_year` is NULL if there are no
 * leap years. False unless each month has from 1 to 999 days. */
SLAB_CHECK bool slab_calendar_define(const int64_t month_lengths[12], const int64_t *leap_year,
                                     int64_t leap_month, slab_calendar *out);
/* A DEFINED one is called "month_lengths". */
const char *slab_calendar_name(slab_calendar calendar);
bool slab_calendar_equal(slab_calendar a, slab_calendar b);
/* The standard or the proleptic one. */
bool slab_calendar_is_gregorian(slab_calendar calendar);

/* False if the calendar has no such date. */
SLAB_CHECK bool slab_instant_of(slab_calendar calendar, const slab_date *date, slab_instant *out);
/* For instants within 10^14 years. */
slab_date slab_date_of(slab_calendar calendar, slab_instant instant);
/* The instants from `*start` up to but not including `*stop` that a partial date stands for. */
SLAB_CHECK bool slab_date_span(slab_calendar calendar, const slab_date *date, slab_instant *start,
                               slab_instant *stop);

/* Parses all `size` bytes as a whole or partial date: "2001", "1-1-1 0:0:0.5 -6:00",
 * "20010203T04Z". */
SLAB_CHECK bool slab_date_parse(const char *text, size_t size, slab_date *out);
/* The same for a label that has at least a day, may be padded, and may have "_" before its time. */
SLAB_CHECK bool slab_date_parse_label(const char *label, slab_date *out);
/* "2001-02-03T04:05:06", with a fraction if there is one. */
void slab_instant_format(slab_calendar calendar, slab_instant instant, char text[64]);

/* What the numbers of a variable count. */
typedef struct slab_time_frame {
    int64_t unit; /* nanoseconds */
    bool dated;   /* false for a duration, whose epoch is 0 */
    slab_calendar calendar;
    slab_instant epoch;
} slab_time_frame;

/* Parses "days since 1850-01-01", or a duration such as "hours". False for anything else, months
 * and years of no fixed length included. `calendar` may be NULL. */
SLAB_CHECK bool slab_time_frame_parse(const char *units, const char *calendar,
                                      slab_time_frame *out);
SLAB_CHECK bool slab_time_frame_in(const char *units, slab_calendar calendar, slab_time_frame *out);
/* Whether the units have the word "since", in any case, between others. */
bool slab_units_have_since(const char *units);
/* The frame of a datetime or timedelta type, if its unit has a fixed length. */
SLAB_CHECK bool slab_time_frame_of_type(slab_dtype type, slab_time_frame *out);

/* The instant of a float. A double seldom holds a time exactly, so this is the whole second,
 * millisecond or microsecond within its last bit, or else the nearest nanosecond. False if `value`
 * is not finite or is absurdly large. */
SLAB_CHECK bool slab_instant_of_real(const slab_time_frame *frame, double value, slab_instant *out);
/* The multiple of `step` nearest to `instant`. */
slab_instant slab_instant_round(slab_instant instant, int64_t step);

/* The units that every reader of CF times knows, from days down to nanoseconds. */
typedef struct slab_time_unit {
    const char *name;
    const char *numpy;
    int64_t length;
} slab_time_unit;

#define SLAB_TIME_UNIT_COUNT 7
extern const slab_time_unit slab_time_units[SLAB_TIME_UNIT_COUNT];

#endif
