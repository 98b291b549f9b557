#include "select/value.h"

#include "base/checked.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

slab_value slab_value_of_text(slab_strview text)
{
    return (slab_value){.kind = text.size ? SLAB_VALUE_TEXT : SLAB_VALUE_NONE,
                        .text = {text.at, text.size}};
}

static slab_strview own_text(const slab_value *value)
{
    return (slab_strview){value->text.size ? value->text.data : "", value->text.size};
}

static slab_strview trimmed(const slab_value *value)
{
    return slab_strview_trim(own_text(value));
}

static void format_date(const slab_value *value, char room[64])
{
    char clock[64];
    slab_instant_format(SLAB_CALENDAR(PROLEPTIC), value->date.nanoseconds, clock);
    snprintf(room, 64, "%04d-%02d-%02d%.20s", value->date.year, value->date.month, value->date.day,
             strchr(clock, 'T'));
}

slab_strview slab_value_text(const slab_value *value, char room[64])
{
    room[0] = '\0';
    switch (value->kind) {
    case SLAB_VALUE_TEXT: return own_text(value);
    case SLAB_VALUE_INTEGER: snprintf(room, 64, "%" PRId64, value->integer); break;
    case SLAB_VALUE_UNSIGNED: snprintf(room, 64, "%" PRIu64, value->unsigned_integer); break;
    case SLAB_VALUE_REAL: snprintf(room, 64, "%.15g", value->real); break;
    case SLAB_VALUE_DATE: format_date(value, room); break;
    case SLAB_VALUE_DURATION:
        snprintf(room, 64, "%.15g hours",
                 24 * (double)value->duration.days + (double)value->duration.nanoseconds / 3.6e12);
        break;
    default: break;
    }
    return slab_strview_of(room);
}

bool slab_value_integer(const slab_value *value, __int128 *out)
{
    switch (value->kind) {
    case SLAB_VALUE_INTEGER: *out = value->integer; return true;
    case SLAB_VALUE_UNSIGNED: *out = value->unsigned_integer; return true;
    case SLAB_VALUE_TEXT: return slab_strview_integer(trimmed(value), out);
    default: return false;
    }
}

bool slab_value_real(const slab_value *value, double *out)
{
    switch (value->kind) {
    case SLAB_VALUE_INTEGER: *out = (double)value->integer; return true;
    case SLAB_VALUE_UNSIGNED: *out = (double)value->unsigned_integer; return true;
    case SLAB_VALUE_REAL: *out = value->real; return !isnan(*out);
    case SLAB_VALUE_TEXT: return slab_strview_real(trimmed(value), out);
    default: return false;
    }
}

static bool parse_duration(slab_strview text, __int128 *out)
{
    char name[16] = "";
    slab_strview amount = text;
    while (amount.size > 0 && (unsigned)((amount.at[amount.size - 1] | ' ') - 'a') < 26)
        amount.size--;
    if (text.size - amount.size >= sizeof name) return false;
    memcpy(name, text.at + amount.size, text.size - amount.size);
    slab_time_frame given = {0};
    for (int i = 0; i < SLAB_TIME_UNIT_COUNT; i++)
        if (strcmp(name, slab_time_units[i].numpy) == 0) given.unit = slab_time_units[i].length;
    if (!given.unit && !slab_time_frame_parse(name, NULL, &given)) return false;
    amount = slab_strview_trim(amount);
    if (slab_strview_integer(amount, out)) {
        *out *= given.unit;
        return true;
    }
    double real;
    return slab_strview_real(amount, &real) && slab_instant_of_real(&given, real, out);
}

bool slab_value_duration(const slab_value *value, __int128 *out)
{
    if (value->kind == SLAB_VALUE_TEXT) return parse_duration(trimmed(value), out);
    if (value->kind != SLAB_VALUE_DURATION) return false;
    *out = (__int128)value->duration.days * SLAB_DAY + value->duration.nanoseconds;
    return true;
}

bool slab_value_date(const slab_value *value, slab_date *out)
{
    if (value->kind == SLAB_VALUE_DATE) {
        *out = (slab_date){.year = value->date.year,
                           .month = value->date.month,
                           .day = value->date.day,
                           .clock = value->date.nanoseconds,
                           .last = SLAB_DATE_FRACTION};
        return out->clock >= 0 && out->clock <= SLAB_DAY;
    }
    if (value->kind != SLAB_VALUE_TEXT && value->kind != SLAB_VALUE_INTEGER) return false;
    char room[64];
    slab_strview text = slab_value_text(value, room);
    return slab_date_parse(text.at, text.size, out) && out->year_digits >= 4;
}
