#include "check.h"

#include "base/calendar.h"
#include "base/checked.h"

#include <math.h>
#include <string.h>

#define HOUR (3600 * SLAB_SECOND)

static slab_time_frame frame_of(const char *units, const char *calendar)
{
    slab_time_frame frame;
    if (!slab_time_frame_parse(units, calendar, &frame)) fail_msg("'%s' was refused", units);
    return frame;
}

static void assert_instant(slab_calendar calendar, slab_instant instant, const char *wanted)
{
    char text[64];
    slab_instant_format(calendar, instant, text);
    assert_string_equal(text, wanted);
}

/* The dates are those of cftime.num2date(days, "days since 1970-01-01", calendar). */
static void dates_are_cftimes(void **state)
{
    (void)state;
    static const struct {
        const char *calendar;
        int64_t days;
        const char *date;
    } rows[] = {
        {"standard", -1000000, "-0769-02-12T00:00:00"},
        {"standard", -141428, "1582-10-04T00:00:00"},
        {"standard", 11017, "2000-03-01T00:00:00"},
        {"proleptic_gregorian", -1000000, "-0768-02-04T00:00:00"},
        {"proleptic_gregorian", -141428, "1582-10-14T00:00:00"},
        {"proleptic_gregorian", 11017, "2000-03-01T00:00:00"},
        {"julian", -1000000, "-0769-02-25T00:00:00"},
        {"julian", -141428, "1582-10-17T00:00:00"},
        {"julian", 11017, "2000-03-01T00:00:00"},
        {"noleap", -1000000, "-0770-04-11T00:00:00"},
        {"noleap", -141428, "1582-07-12T00:00:00"},
        {"noleap", 11017, "2000-03-09T00:00:00"},
        {"all_leap", -1000000, "-0763-10-05T00:00:00"},
        {"all_leap", -141428, "1583-08-02T00:00:00"},
        {"all_leap", 11017, "2000-02-07T00:00:00"},
        {"360_day", -1000000, "-0808-03-21T00:00:00"},
        {"360_day", -141428, "1577-02-23T00:00:00"},
        {"360_day", 11017, "2000-08-08T00:00:00"},
    };
    for (size_t i = 0; i < SLAB_COUNT(rows); i++) {
        slab_time_frame frame = frame_of("days since 1970-01-01", rows[i].calendar);
        assert_instant(frame.calendar, frame.epoch + (slab_instant)rows[i].days * SLAB_DAY,
                       rows[i].date);
    }
}

static void dates_and_instants_are_inverse(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 200000; i++) {
        slab_calendar calendar = {.kind = (slab_calendar_kind)(i % (SLAB_CALENDAR_TAI + 1))};
        slab_instant day = (slab_instant)(next_random(&seed) % 2000000) - 1500000, back;
        slab_instant instant = day * SLAB_DAY + (slab_instant)(next_random(&seed) % SLAB_DAY);
        slab_date date = slab_date_of(calendar, instant);
        assert_true(slab_instant_of(calendar, &date, &back));
        assert_true(back == instant);
    }
}

static void epochs_as_people_write_them(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"days since 1850-1-1", "1850-01-01T00:00:00"},
        {"Days Since 1850-01-01 0:0:0.0", "1850-01-01T00:00:00"},
        {"  day  since  1850-01-01T06:30Z \r\n", "1850-01-01T06:30:00"},
        {"hours since 1-1-1 00:00:0.0", "0001-01-01T00:00:00"},
        {"hrs since 2000-01-01 12", "2000-01-01T12:00:00"},
        {"h since 2000-01-01_12:00:00", "2000-01-01T12:00:00"},
        {"seconds since 1992-10-8 15:15:42.5 -6:00", "1992-10-08T21:15:42.5"},
        {"s since 2000-01-01T00:00:00+0530", "1999-12-31T18:30:00"},
        {"s since 2000-01-01 00:00:00 0:00", "2000-01-01T00:00:00"},
        {"s since 2000-01-01 00:00:00 UTC", "2000-01-01T00:00:00"},
        {"s since 2000-01-01 00:00 UTC+1", "1999-12-31T23:00:00"},
        {"minutes since 20000102T030405", "2000-01-02T03:04:05"},
        {"minutes since 2000010203", "2000-01-02T03:00:00"},
        {"msec since 2000/1/2", "2000-01-02T00:00:00"},
        {"nanoseconds since 2000-01-01 00:00:00.123456789", "2000-01-01T00:00:00.123456789"},
        {"days since 2000-02", "2000-02-01T00:00:00"},
        {"days since 1999-12-31 24:00:00", "2000-01-01T00:00:00"},
        {"days since -4713-01-01 12:00", "-4713-01-01T12:00:00"}};
    for (size_t i = 0; i < SLAB_COUNT(rows); i++) {
        slab_time_frame frame = frame_of(rows[i][0], NULL);
        assert_true(frame.dated);
        assert_instant(frame.calendar, frame.epoch, rows[i][1]);
    }
    assert_int_equal(frame_of("months since 2000-02-30", "360_day").unit, 30 * SLAB_DAY);
    assert_int_equal(frame_of("days since 0-1-1", "365_DAY").calendar.kind, SLAB_CALENDAR_NOLEAP);
    assert_false(frame_of("hours", NULL).dated);
}

static void what_is_no_time_is_refused(void **state)
{
    (void)state;
    static const char *const rows[][2] = {{"months since 2000-01-01", "standard"},
                                          {"years since 2000-01-01", "noleap"},
                                          {"days since 1582-10-10", "gregorian"},
                                          {"days since 1900-02-29", "standard"},
                                          {"days since 2000-02-29", "noleap"},
                                          {"days since 2000-01-31", "360_day"},
                                          {"days since 0000-01-01", "julian"},
                                          {"days since 2000-13-01", NULL},
                                          {"days since 200001", NULL},
                                          {"days since 2000-01-01 25:00", NULL},
                                          {"days since 2000-01-01 00:00 6:00", NULL},
                                          {"days since 2000-01-01 00:00 EST", NULL},
                                          {"days since 2000-01-01", "none"},
                                          {"days since", NULL},
                                          {"days accumulated", NULL},
                                          {"S", NULL},
                                          {"", NULL}};
    for (size_t i = 0; i < SLAB_COUNT(rows); i++) {
        slab_time_frame frame;
        if (slab_time_frame_parse(rows[i][0], rows[i][1], &frame))
            fail_msg("took '%s'", rows[i][0]);
    }
}

static void partial_dates_span_their_calendars_days(void **state)
{
    (void)state;
    static const struct {
        slab_calendar_kind calendar;
        const char *date;
        int64_t hours;
    } rows[] = {
        {SLAB_CALENDAR_STANDARD, "1582", 355 * 24},  {SLAB_CALENDAR_STANDARD, "1582-10", 21 * 24},
        {SLAB_CALENDAR_STANDARD, "-0001", 366 * 24}, {SLAB_CALENDAR_JULIAN, "1900-02", 29 * 24},
        {SLAB_CALENDAR_360_DAY, "2001-12", 30 * 24}, {SLAB_CALENDAR_NOLEAP, "2000-02-28T06", 1}};
    for (size_t i = 0; i < SLAB_COUNT(rows); i++) {
        slab_date date;
        slab_instant start, stop;
        assert_true(slab_date_parse(rows[i].date, strlen(rows[i].date), &date));
        assert_true(
            slab_date_span((slab_calendar){.kind = rows[i].calendar}, &date, &start, &stop));
        assert_int_equal((int64_t)(stop - start), rows[i].hours * HOUR);
    }
}

static void floats_mean_the_roundest_time_within_their_last_bit(void **state)
{
    (void)state;
    slab_time_frame days = frame_of("days since 1970-01-01", NULL);
    slab_time_frame seconds = frame_of("seconds since 1970-01-01", NULL);
    slab_instant instant;
    for (int64_t hour = -2000000; hour < 2000000; hour += 37) {
        assert_true(slab_instant_of_real(&days, (double)hour / 24, &instant));
        assert_true(instant == (slab_instant)hour * HOUR);
    }
    assert_true(slab_instant_of_real(&seconds, 0.123456789, &instant) && instant == 123456789);
    assert_true(slab_instant_of_real(&seconds, 1e-300, &instant) && instant == 0);
    assert_false(slab_instant_of_real(&days, 9.969209968386869e36, &instant));
    assert_false(slab_instant_of_real(&days, NAN, &instant));
}

static void numpy_units(void **state)
{
    (void)state;
    slab_time_frame frame;
    assert_true(slab_time_frame_of_type((slab_dtype){SLAB_KIND_DATETIME, 8, "6h"}, &frame));
    assert_int_equal(frame.unit, 6 * HOUR);
    assert_false(slab_time_frame_of_type((slab_dtype){SLAB_KIND_DATETIME, 8, "M"}, &frame));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dates_are_cftimes),
        cmocka_unit_test(dates_and_instants_are_inverse),
        cmocka_unit_test(epochs_as_people_write_them),
        cmocka_unit_test(what_is_no_time_is_refused),
        cmocka_unit_test(partial_dates_span_their_calendars_days),
        cmocka_unit_test(floats_mean_the_roundest_time_within_their_last_bit),
        cmocka_unit_test(numpy_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
