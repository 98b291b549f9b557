/* Arithmetic on dates. Inside this file years are astronomical: the one before 1 is 0. */
#include "base/calendar.h"

#include <math.h>
#include <string.h>

/* Farther from 1970 than any date that can be written, and far from overflow. */
#define MAX_REAL_NANOSECONDS 0x1p96

static slab_instant floor_div(slab_instant a, int64_t b)
{
    return a / b - (a % b < 0);
}

static int64_t floor_div64(int64_t a, int64_t b)
{
    return a / b - (a % b < 0);
}

static bool lacks_year_zero(slab_calendar calendar)
{
    return calendar.kind == SLAB_CALENDAR_STANDARD || calendar.kind == SLAB_CALENDAR_JULIAN;
}

bool slab_calendar_equal(slab_calendar a, slab_calendar b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

bool slab_calendar_is_gregorian(slab_calendar calendar)
{
    return calendar.kind == SLAB_CALENDAR_STANDARD || calendar.kind == SLAB_CALENDAR_PROLEPTIC;
}

/* The days of a DEFINED calendar's common year that come before `month`, which may be 13. */
static int64_t days_before(const slab_calendar *calendar, int month)
{
    int64_t days = 0;
    for (int i = 0; i < month - 1; i++) days += calendar->month_lengths[i];
    return days;
}

/* Counted from any one year, so only differences mean something. */
static int64_t leap_days_before(const slab_calendar *calendar, int64_t year)
{
    return calendar->leap_month ? floor_div64(year - 1 - calendar->leap_year, 4) : 0;
}

/* The number of the first day of `year`, in any calendar but the mixed one. */
static int64_t year_start(slab_calendar calendar, int64_t year)
{
    int64_t past = year - 1;
    switch (calendar.kind) {
    case SLAB_CALENDAR_NOLEAP: return (year - 1970) * 365;
    case SLAB_CALENDAR_ALL_LEAP: return (year - 1970) * 366;
    case SLAB_CALENDAR_360_DAY: return (year - 1970) * 360;
    case SLAB_CALENDAR_DEFINED:
        return (year - 1970) * days_before(&calendar, 13) + leap_days_before(&calendar, year) -
               leap_days_before(&calendar, 1970);
    case SLAB_CALENDAR_JULIAN: return past * 365 + floor_div64(past, 4) - 719164;
    default:
        return past * 365 + floor_div64(past, 4) - floor_div64(past, 100) + floor_div64(past, 400) -
               719162;
    }
}

/* Likewise of `month`, which may be 13. */
static int64_t month_start(slab_calendar calendar, int64_t year, int month)
{
    static const int before[13] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    int64_t start = year_start(calendar, year);
    if (calendar.kind == SLAB_CALENDAR_360_DAY) return start + 30 * (month - 1);
    int64_t length = year_start(calendar, year + 1) - start;
    if (calendar.kind != SLAB_CALENDAR_DEFINED)
        return start + before[month - 1] + (length == 366 && month > 2);
    bool leap = length > days_before(&calendar, 13);
    return start + days_before(&calendar, month) + (leap && month > calendar.leap_month);
}

bool slab_calendar_define(const int64_t month_lengths[12], const int64_t *leap_year,
                          int64_t leap_month, slab_calendar *out)
{
    *out = SLAB_CALENDAR(DEFINED);
    for (int i = 0; i < 12; i++) {
        if (month_lengths[i] < 1 || month_lengths[i] > 999) return false;
        out->month_lengths[i] = (int16_t)month_lengths[i];
    }
    if (leap_year) {
        if (leap_month < 1 || leap_month > 12) return false;
        out->leap_month = (int16_t)leap_month;
        out->leap_year = (int16_t)((*leap_year % 4 + 4) % 4);
        return true;
    }
    for (slab_calendar named = SLAB_CALENDAR(NOLEAP); named.kind <= SLAB_CALENDAR_360_DAY;
         named.kind++) {
        int month = 1;
        while (month <= 12 && month_start(named, 1970, month + 1) == days_before(out, month + 1))
            month++;
        if (month <= 12) continue;
        *out = named;
        break;
    }
    return true;
}

/* The calendar whose rules hold on a date. */
static slab_calendar rules_on(slab_calendar calendar, int64_t year, int month, int day)
{
    if (calendar.kind != SLAB_CALENDAR_STANDARD) return calendar;
    bool before = year < 1582 || (year == 1582 && month * 100 + day < 1015);
    return before ? SLAB_CALENDAR(JULIAN) : SLAB_CALENDAR(PROLEPTIC);
}

bool slab_instant_of(slab_calendar calendar, const slab_date *date, slab_instant *out)
{
    if (date->month < 1 || date->month > 12 || date->day < 1) return false;
    if (lacks_year_zero(calendar) && date->year == 0) return false;
    int64_t year = date->year + (lacks_year_zero(calendar) && date->year < 0);
    slab_calendar rules = rules_on(calendar, year, date->month, date->day);
    int64_t day = month_start(rules, year, date->month) + date->day - 1;
    if (day >= month_start(rules, year, date->month + 1)) return false;
    *out = (slab_instant)day * SLAB_DAY;
    bool skipped = calendar.kind == SLAB_CALENDAR_STANDARD && rules.kind == SLAB_CALENDAR_JULIAN &&
                   *out >= SLAB_GREGORIAN_START;
    *out += date->clock - 60 * SLAB_SECOND * date->zone;
    return !skipped;
}

slab_date slab_date_of(slab_calendar calendar, slab_instant instant)
{
    slab_calendar rules = calendar;
    if (calendar.kind == SLAB_CALENDAR_STANDARD) {
        rules = instant < SLAB_GREGORIAN_START ? SLAB_CALENDAR(JULIAN) : SLAB_CALENDAR(PROLEPTIC);
    }
    int64_t day = (int64_t)floor_div(instant, SLAB_DAY);
    int64_t cycle = year_start(rules, 400) - year_start(rules, 0);
    int64_t year = 1970 + (int64_t)floor_div((slab_instant)day * 400, cycle);
    while (year_start(rules, year) > day) year--;
    while (year_start(rules, year + 1) <= day) year++;
    int month = 12;
    while (month_start(rules, year, month) > day) month--;
    return (slab_date){.year = year - (lacks_year_zero(calendar) && year <= 0),
                       .month = month,
                       .day = (int)(day - month_start(rules, year, month)) + 1,
                       .clock = (int64_t)(instant - (slab_instant)day * SLAB_DAY),
                       .last = SLAB_DATE_FRACTION};
}

bool slab_date_span(slab_calendar calendar, const slab_date *date, slab_instant *start,
                    slab_instant *stop)
{
    static const int64_t lengths[] = {[SLAB_DATE_DAY] = SLAB_DAY,
                                      [SLAB_DATE_HOUR] = 3600 * SLAB_SECOND,
                                      [SLAB_DATE_MINUTE] = 60 * SLAB_SECOND,
                                      [SLAB_DATE_SECOND] = SLAB_SECOND,
                                      [SLAB_DATE_FRACTION] = 1};
    if (!slab_instant_of(calendar, date, start)) return false;
    if (date->last >= SLAB_DATE_DAY) {
        *stop = *start + lengths[date->last];
        return true;
    }
    slab_date next = *date;
    if (date->last == SLAB_DATE_YEAR || ++next.month > 12) {
        next.month = 1;
        next.year += next.year == -1 && lacks_year_zero(calendar) ? 2 : 1;
    }
    return slab_instant_of(calendar, &next, stop);
}

slab_instant slab_instant_round(slab_instant instant, int64_t step)
{
    return floor_div(instant + step / 2, step) * step;
}

bool slab_instant_of_real(const slab_time_frame *frame, double value, slab_instant *out)
{
    if (!(fabs(value) * (double)frame->unit < MAX_REAL_NANOSECONDS)) return false;
    if (fabs(value) < 0x1p62 && value == (double)(int64_t)value) {
        *out = frame->epoch + (slab_instant)(int64_t)value * frame->unit;
        return true;
    }
    int exponent;
    slab_instant product = (slab_instant)(int64_t)ldexp(frexp(value, &exponent), 53) * frame->unit;
    int shift = 53 - exponent;
    if (shift <= 0) {
        *out = frame->epoch + product * ((slab_instant)1 << -shift);
        return true;
    }
    if (shift > 120) shift = 120;
    slab_instant nearest = frame->epoch + ((product + ((slab_instant)1 << (shift - 1))) >> shift);
    slab_instant last_bit = (slab_instant)frame->unit >> shift;
    *out = nearest;
    for (int64_t step = SLAB_SECOND; step > 1; step /= 1000) {
        slab_instant whole = slab_instant_round(nearest, step);
        if (whole - nearest <= last_bit && nearest - whole <= last_bit) {
            *out = whole;
            break;
        }
    }
    return true;
}
