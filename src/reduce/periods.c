#include "reduce/periods.h"

#include "base/checked.h"

#include <stdlib.h>
#include <string.h>

#define MAX_PERIODS (1 << 26)

static int by_number(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static int by_season_name(const void *a, const void *b)
{
    return strcmp(slab_calendar_seasons[*(const int64_t *)a],
                  slab_calendar_seasons[*(const int64_t *)b]);
}

slab_status slab_time_groups_by(slab_calendar calendar, const slab_instant *times, size_t count,
                                slab_calendar_field field, slab_arena *arena, slab_time_groups *out,
                                slab_error *err)
{
    int (*order)(const void *, const void *) =
        field == SLAB_FIELD_SEASON ? by_season_name : by_number;
    *out = (slab_time_groups){.labels = slab_arena_alloc(arena, count, sizeof *out->labels),
                              .fields = slab_arena_alloc(arena, count, sizeof *out->fields)};
    if (!out->labels || !out->fields) return slab_fail_memory(err);
    for (size_t i = 0; i < count; i++)
        out->fields[i] = slab_calendar_field_of(calendar, times[i], field);
    qsort(out->fields, count, sizeof *out->fields, order);
    for (size_t i = 0; i < count; i++)
        if (!i || out->fields[i] != out->fields[out->count - 1])
            out->fields[out->count++] = out->fields[i];
    for (size_t i = 0; i < count; i++) {
        int64_t value = slab_calendar_field_of(calendar, times[i], field);
        out->labels[i] = (int32_t)((int64_t *)bsearch(&value, out->fields, (size_t)out->count,
                                                      sizeof value, order) -
                                   out->fields);
    }
    return SLAB_OK;
}

typedef struct period {
    int64_t multiple;
    int64_t months; /* of one; 0 if it has a fixed `length` */
    int64_t length;
    int64_t first_month; /* one that a period begins with, from 0 */
    bool by_end;
} period;

static bool parse_period(const char *text, period *out)
{
    static const struct {
        const char *name;
        period period;
    } known[] = {{"YS", {.months = 12}},
                 {"YE", {.months = 12, .by_end = true}},
                 {"QS", {.months = 3}},
                 {"QE", {.months = 3, .by_end = true}},
                 {"MS", {.months = 1}},
                 {"ME", {.months = 1, .by_end = true}},
                 {"D", {.length = SLAB_DAY}},
                 {"h", {.length = 3600 * SLAB_SECOND}},
                 {"min", {.length = 60 * SLAB_SECOND}},
                 {"s", {.length = SLAB_SECOND}}};
    static const char months[] = "-JAN-FEB-MAR-APR-MAY-JUN-JUL-AUG-SEP-OCT-NOV-DEC";
    char *name;
    int64_t multiple = strtoll(text, &name, 10);
    size_t size = strcspn(name, "-");
    const char *anchor = strlen(name + size) == 4 ? strstr(months, name + size) : NULL;
    for (size_t i = 0; i < SLAB_COUNT(known); i++) {
        if (strlen(known[i].name) != size || memcmp(known[i].name, name, size) != 0) continue;
        *out = known[i].period;
        out->multiple = name == text ? 1 : multiple;
        if (anchor) out->first_month = (anchor - months) / 4 + out->by_end;
        return out->multiple >= 1 && out->multiple <= (out->by_end ? 1 : 100000) &&
               (!name[size] || (anchor && out->months > 1));
    }
    return false;
}

static int64_t month_number(slab_calendar calendar, slab_instant instant)
{
    slab_date date = slab_date_of(calendar, instant);
    return date.year * 12 + date.month - 1;
}

static int64_t floor_to(int64_t value, int64_t multiple)
{
    return value - (value % multiple + multiple) % multiple;
}

slab_status slab_time_groups_every(slab_calendar calendar, const slab_instant *times, size_t count,
                                   const char *frequency, slab_arena *arena, slab_time_groups *out,
                                   slab_error *err)
{
    period p;
    if (!parse_period(frequency, &p))
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "there is no frequency '%s'; there are: YS, YE, QS, QE, MS, ME, D, h, "
                         "min, s, and such as 10D, 6h or QS-DEC",
                         frequency);
    for (size_t i = 1; i < count; i++)
        if (times[i] < times[i - 1])
            return slab_fail(err, SLAB_ERR_ARGUMENT, "resampling needs times in rising order");
    int64_t months = p.months * p.multiple;
    int64_t first = months ? floor_to(month_number(calendar, times[0]) - p.first_month, p.months) +
                                 p.first_month
                           : 0;
    slab_instant length = months ? 1 : (slab_instant)p.length * p.multiple;
    slab_instant start = times[0] - slab_date_of(calendar, times[0]).clock % length;
    slab_instant last = months ? (month_number(calendar, times[count - 1]) - first) / months
                               : (times[count - 1] - start) / length;
    if (last >= MAX_PERIODS)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "resampling to %s gives more than %d periods",
                         frequency, MAX_PERIODS);
    *out = (slab_time_groups){
        slab_arena_alloc(arena, count, sizeof *out->labels), (int64_t)last + 1, NULL,
        slab_arena_alloc(arena, (size_t)last + 2, sizeof *out->edges), p.by_end};
    if (!out->labels || !out->edges) return slab_fail_memory(err);
    for (int64_t i = 0; i <= out->count; i++) {
        int64_t month = first + i * months, january = floor_to(month, 12);
        out->edges[i] = start + i * length;
        if (months &&
            !slab_instant_of(
                calendar,
                &(slab_date){.year = january / 12, .month = (int)(month - january) + 1, .day = 1},
                &out->edges[i]))
            return slab_fail(err, SLAB_ERR_ARGUMENT,
                             "a period would begin in year 0, which the calendar lacks");
    }
    for (size_t i = 0, group = 0; i < count; i++) {
        while (times[i] >= out->edges[group + 1]) group++;
        out->labels[i] = (int32_t)group;
    }
    return SLAB_OK;
}
