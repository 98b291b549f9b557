/* Dates, calendars and units of time as people write them. Nothing here depends on the locale. */
#include "base/calendar.h"

#include "base/checked.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MINUTE (60 * SLAB_SECOND)
#define HOUR (60 * MINUTE)

const slab_time_unit slab_time_units[SLAB_TIME_UNIT_COUNT] = {
    {"days", "D", SLAB_DAY},         {"hours", "h", HOUR},
    {"minutes", "m", MINUTE},        {"seconds", "s", SLAB_SECOND},
    {"milliseconds", "ms", 1000000}, {"microseconds", "us", 1000},
    {"nanoseconds", "ns", 1}};

/* A calendar's own name comes before its synonyms. */
static const struct {
    const char *name;
    slab_calendar_kind kind;
} calendars[] = {{"standard", SLAB_CALENDAR_STANDARD},
                 {"gregorian", SLAB_CALENDAR_STANDARD},
                 {"proleptic_gregorian", SLAB_CALENDAR_PROLEPTIC},
                 {"julian", SLAB_CALENDAR_JULIAN},
                 {"noleap", SLAB_CALENDAR_NOLEAP},
                 {"365_day", SLAB_CALENDAR_NOLEAP},
                 {"no_leap", SLAB_CALENDAR_NOLEAP},
                 {"all_leap", SLAB_CALENDAR_ALL_LEAP},
                 {"366_day", SLAB_CALENDAR_ALL_LEAP},
                 {"360_day", SLAB_CALENDAR_360_DAY},
                 {"tai", SLAB_CALENDAR_TAI}};

typedef struct scanner {
    const char *at;
    const char *end;
} scanner;

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static char peek(const scanner *in)
{
    return in->at < in->end ? *in->at : '\0';
}

static bool skip_spaces(scanner *in)
{
    const char *start = in->at;
    while (peek(in) && strchr(" \t\r\n", peek(in))) in->at++;
    return in->at > start;
}

/* Takes `word`, which is in lower case, in any case. */
static bool take(scanner *in, const char *word)
{
    scanner rest = *in;
    for (; *word; word++, rest.at++) {
        char c = peek(&rest);
        if ((c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c) != *word) return false;
    }
    *in = rest;
    return true;
}

static int digits_ahead(const scanner *in)
{
    int count = 0;
    while (count < 32 && count < in->end - in->at && is_digit(in->at[count])) count++;
    return count;
}

static int take_digits(scanner *in, int count)
{
    int value = 0;
    while (count-- > 0) value = value * 10 + (*in->at++ - '0');
    return value;
}

/* A field of one or two digits after `separator`, or of exactly two if that is NULL. */
static bool take_field(scanner *in, const char *separator, int *out)
{
    scanner rest = *in;
    if (separator && !take(&rest, separator)) return false;
    int count = digits_ahead(&rest);
    if (separator ? count < 1 || count > 2 : count < 2) return false;
    *out = take_digits(&rest, SLAB_MIN(count, 2));
    *in = rest;
    return true;
}

static bool take_day(scanner *in, slab_date *date)
{
    bool negative = take(in, "-");
    if (!negative) take(in, "+");
    int count = digits_ahead(in);
    bool compact = count >= 8;
    if (count == 0) return false;
    date->year_digits = compact ? 4 : count;
    date->year = (int64_t)take_digits(in, date->year_digits) * (negative ? -1 : 1);
    const char *separator = compact ? NULL : peek(in) == '/' ? "/" : "-";
    /* Six digits alone may as well be a year and a month. */
    if (!take_field(in, separator, &date->month)) return count <= 5;
    date->last = take_field(in, separator, &date->day) ? SLAB_DATE_DAY : SLAB_DATE_MONTH;
    return true;
}

static bool take_clock(scanner *in, slab_date *date)
{
    int hour = 0, minute = 0, second = 0;
    const char *separator = digits_ahead(in) > 2 ? NULL : ":";
    if (!take_field(in, separator ? "" : NULL, &hour)) return false;
    date->last = SLAB_DATE_HOUR;
    if (take_field(in, separator, &minute)) {
        date->last = take_field(in, separator, &second) ? SLAB_DATE_SECOND : SLAB_DATE_MINUTE;
    }
    date->clock = hour * HOUR + minute * MINUTE + second * SLAB_SECOND;
    if (date->last == SLAB_DATE_SECOND && take(in, ".")) {
        date->last = SLAB_DATE_FRACTION;
        for (int64_t place = SLAB_SECOND / 10; is_digit(peek(in)); place /= 10) {
            date->clock += place * take_digits(in, 1);
        }
    }
    return minute < 60 && second < 60 && date->clock <= SLAB_DAY;
}

static bool take_zone(scanner *in, slab_date *date)
{
    bool spaced = skip_spaces(in);
    if (take(in, "z") || take(in, "utc") || take(in, "gmt")) spaced = skip_spaces(in);
    int sign = take(in, "-") ? -1 : take(in, "+") ? 1 : 0;
    int count = digits_ahead(in), hours = 0, minutes = 0;
    if (count == 0) return sign == 0;
    if (count > 4 || (sign == 0 && !spaced)) return false;
    hours = take_digits(in, count > 2 ? count - 2 : count);
    take_field(in, count > 2 ? NULL : ":", &minutes);
    date->zone = sign * (hours * 60 + minutes);
    /* Readers disagree on an offset without a sign, unless it is zero. */
    return hours < 24 && minutes < 60 && (sign != 0 || hours + minutes == 0);
}

bool slab_date_parse(const char *text, size_t size, slab_date *out)
{
    scanner in = {text, text + size};
    *out = (slab_date){.month = 1, .day = 1};
    skip_spaces(&in);
    if (!take_day(&in, out)) return false;
    if (out->last == SLAB_DATE_DAY) {
        scanner clock = in;
        if (!take(&clock, "t") && !take(&clock, "_")) skip_spaces(&clock);
        if (is_digit(peek(&clock))) {
            if (!take_clock(&clock, out)) return false;
            in = clock;
        }
        if (!take_zone(&in, out)) return false;
    }
    skip_spaces(&in);
    return in.at == in.end;
}

void slab_instant_format(slab_calendar calendar, slab_instant instant, char text[64])
{
    slab_date date = slab_date_of(calendar, instant);
    int seconds = (int)(date.clock / SLAB_SECOND);
    int size = snprintf(text, 64, "%0*" PRId64 "-%02d-%02dT%02d:%02d:%02d.%09d",
                        date.year < 0 ? 5 : 4, date.year, date.month, date.day, seconds / 3600,
                        seconds / 60 % 60, seconds % 60, (int)(date.clock % SLAB_SECOND));
    while (text[size - 1] == '0') size--;
    text[text[size - 1] == '.' ? size - 1 : size] = '\0';
}

/* Takes `word` if a space or the end follows it, and then any spaces. */
static bool take_word(scanner *in, const char *word, bool plural)
{
    scanner rest = *in;
    if (!take(&rest, word)) return false;
    if (plural) take(&rest, "s");
    if (!skip_spaces(&rest) && rest.at < rest.end) return false;
    *in = rest;
    return true;
}

bool slab_calendar_parse(const char *name, slab_calendar *out)
{
    *out = SLAB_CALENDAR(STANDARD);
    if (!name) return true;
    for (size_t i = 0; i < SLAB_COUNT(calendars); i++) {
        scanner in = {name, name + strlen(name)};
        skip_spaces(&in);
        out->kind = calendars[i].kind;
        if (take_word(&in, calendars[i].name, true) && in.at == in.end) return true;
    }
    return false;
}

const char *slab_calendar_name(slab_calendar calendar)
{
    for (size_t i = 0; i < SLAB_COUNT(calendars); i++)
        if (calendars[i].kind == calendar.kind) return calendars[i].name;
    return "month_lengths";
}

/* The unit's length, or 0. Alone, a symbol may be a siemens or a henry, so it needs a date. */
static int64_t take_unit(scanner *in, slab_calendar calendar, bool *needs_date)
{
    static const struct {
        const char *name;
        int64_t length;
    } words[] = {{"day", SLAB_DAY},
                 {"hour", HOUR},
                 {"minute", MINUTE},
                 {"second", SLAB_SECOND},
                 {"millisecond", 1000000},
                 {"microsecond", 1000},
                 {"nanosecond", 1},
                 {"week", 7 * SLAB_DAY},
                 {"hr", HOUR},
                 {"min", MINUTE},
                 {"sec", SLAB_SECOND},
                 {"millisec", 1000000},
                 {"msec", 1000000},
                 {"microsec", 1000},
                 {"usec", 1000},
                 {"nsec", 1},
                 {"common_year", 365 * SLAB_DAY}},
      symbols[] = {{"d", SLAB_DAY}, {"h", HOUR},  {"s", SLAB_SECOND},
                   {"ms", 1000000}, {"us", 1000}, {"ns", 1}};
    *needs_date = false;
    for (size_t i = 0; i < SLAB_COUNT(words); i++) {
        if (take_word(in, words[i].name, true)) return words[i].length;
    }
    *needs_date = true;
    for (size_t i = 0; i < SLAB_COUNT(symbols); i++) {
        if (take_word(in, symbols[i].name, false)) return symbols[i].length;
    }
    return calendar.kind == SLAB_CALENDAR_360_DAY && take_word(in, "month", true) ? 30 * SLAB_DAY
                                                                                  : 0;
}

bool slab_units_have_since(const char *units)
{
    for (scanner in = {units, units + strlen(units)}; in.at < in.end;) {
        if (!skip_spaces(&in))
            in.at++;
        else if (take_word(&in, "since", false))
            return in.at < in.end;
    }
    return false;
}

bool slab_time_frame_parse(const char *units, const char *calendar, slab_time_frame *out)
{
    slab_calendar parsed;
    return slab_calendar_parse(calendar, &parsed) && slab_time_frame_in(units, parsed, out);
}

bool slab_time_frame_in(const char *units, slab_calendar calendar, slab_time_frame *out)
{
    scanner in = {units, units + strlen(units)};
    bool needs_date;
    *out = (slab_time_frame){.calendar = calendar};
    skip_spaces(&in);
    if (!(out->unit = take_unit(&in, out->calendar, &needs_date))) return false;
    if (in.at == in.end) {
        out->calendar = SLAB_CALENDAR(STANDARD);
        return !needs_date;
    }
    slab_date date;
    out->dated = true;
    return take_word(&in, "since", false) &&
           slab_date_parse(in.at, (size_t)(in.end - in.at), &date) &&
           slab_instant_of(out->calendar, &date, &out->epoch);
}

bool slab_time_frame_of_type(slab_dtype type, slab_time_frame *out)
{
    if (type.kind != SLAB_KIND_DATETIME && type.kind != SLAB_KIND_TIMEDELTA) return false;
    scanner in = {type.unit, type.unit + strlen(type.unit)};
    int count = digits_ahead(&in);
    if (count > 9) return false;
    int64_t times = count ? take_digits(&in, count) : 1;
    int64_t length = strcmp(in.at, "W") == 0 ? 7 * SLAB_DAY : 0;
    for (int i = 0; i < SLAB_TIME_UNIT_COUNT; i++) {
        if (strcmp(in.at, slab_time_units[i].numpy) == 0) length = slab_time_units[i].length;
    }
    bool dated = type.kind == SLAB_KIND_DATETIME;
    *out = (slab_time_frame){
        .dated = dated, .calendar.kind = dated ? SLAB_CALENDAR_PROLEPTIC : SLAB_CALENDAR_STANDARD};
    return slab_mul(times, length, &out->unit) && out->unit > 0;
}

bool slab_date_parse_label(const char *label, slab_date *out)
{
    char text[80] = "";
    size_t size = strlen(label);
    while (size > 0 && label[size - 1] == ' ') size--;
    if (size >= sizeof text) return false;
    snprintf(text, sizeof text, "%.*s", (int)size, label);
    char *mark = memchr(text, '_', size);
    if (mark) *mark = 'T';
    return slab_date_parse(text, size, out) && out->last >= SLAB_DATE_DAY && out->year_digits >= 4;
}
