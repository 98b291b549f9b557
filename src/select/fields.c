#include "select/fields.h"

#include "base/checked.h"
#include "base/mem.h"

#include <stdlib.h>
#include <strings.h>

/* Both ends are included. Seasons are kept as their months. */
typedef struct slab_field_range {
    int64_t low;
    int64_t high;
} range;

static const range extents[SLAB_FIELD_COUNT] = {[SLAB_FIELD_YEAR] = {INT64_MIN, INT64_MAX},
                                                [SLAB_FIELD_SEASON] = {1, 12},
                                                [SLAB_FIELD_QUARTER] = {1, 4},
                                                [SLAB_FIELD_MONTH] = {1, 12},
                                                [SLAB_FIELD_DAY] = {1, 1000},
                                                [SLAB_FIELD_DAYOFYEAR] = {1, 12000},
                                                [SLAB_FIELD_DAYOFWEEK] = {0, 6},
                                                [SLAB_FIELD_HOUR] = {0, 23},
                                                [SLAB_FIELD_MINUTE] = {0, 59},
                                                [SLAB_FIELD_SECOND] = {0, 59}};

/* The initials of two or more months in a row, such as JJAS or NDJFM. */
static bool parse_season(slab_strview text, range *out)
{
    for (int first = 0; first < 12 && text.size >= 2 && text.size <= 12; first++) {
        *out = (range){first + 1, (first + (int)text.size - 1) % 12 + 1};
        if (strncasecmp(&"JFMAMJJASONDJFMAMJJASOND"[first], text.at, text.size) == 0) return true;
    }
    return false;
}

static bool parse_month(slab_strview text, range *out)
{
    static const char *const names[] = {"jan january", "feb february", "mar march",
                                        "apr april",   "may",          "jun june",
                                        "jul july",    "aug august",   "sep sept september",
                                        "oct october", "nov november", "dec december"};
    for (int month = 1; month <= 12; month++) {
        *out = (range){month, month};
        if (slab_strview_among(text, names[month - 1])) return true;
    }
    return false;
}

static slab_status parse_end(slab_calendar_field field, const slab_value *value, range *out,
                             slab_error *err)
{
    char room[64];
    __int128 number;
    *out = extents[field];
    if (value->kind == SLAB_VALUE_NONE) return SLAB_OK;
    slab_strview text = slab_strview_trim(slab_value_text(value, room));
    if (field != SLAB_FIELD_SEASON && slab_strview_integer(text, &number) && number >= out->low &&
        number <= out->high) {
        *out = (range){(int64_t)number, (int64_t)number};
        return SLAB_OK;
    }
    if (field == SLAB_FIELD_MONTH && parse_month(text, out)) return SLAB_OK;
    if (field == SLAB_FIELD_SEASON && parse_season(text, out)) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_ARGUMENT, "'%.*s' is no %s%s", SLAB_STRVIEW_ARGS(text),
                     slab_calendar_field_names[field],
                     field == SLAB_FIELD_SEASON ? ", such as DJF, MAM, JJA or SON" : "");
}

slab_status slab_fields_add(slab_lookup *self, const slab_lookup_term *term, slab_error *err)
{
    slab_calendar_field field = *self->field;
    range from, to;
    if (term->step)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a range of a field of dates cannot have a step");
    SLAB_TRY(parse_end(field, &term->from, &from, err));
    SLAB_TRY(parse_end(field, term->range ? &term->to : &term->from, &to, err));
    SLAB_TRY(slab_grow((void *)&self->ranges, &self->range_capacity, self->range_count + 2,
                       sizeof(range), err));
    range *next = &self->ranges[self->range_count++];
    *next = (range){SLAB_MIN(from.low, to.high), SLAB_MAX(from.low, to.high)};
    if (from.low <= to.high || field == SLAB_FIELD_YEAR) return SLAB_OK;
    /* All other fields start over, so months 11:2 are a winter. */
    *next = (range){from.low, extents[field].high};
    self->ranges[self->range_count++] = (range){extents[field].low, to.high};
    return SLAB_OK;
}

static int compare_ranges(const void *left, const void *right)
{
    const range *a = left, *b = right;
    return (a->low > b->low) - (a->low < b->low);
}

static int compare_with_range(const void *key, const void *item)
{
    int64_t value = *(const int64_t *)key;
    const range *other = item;
    return (value > other->high) - (value < other->low);
}

/* Returns how many are left. */
static size_t merge(range *ranges, size_t count)
{
    qsort(ranges, count, sizeof *ranges, compare_ranges);
    size_t last = 0;
    for (size_t i = 1; i < count; i++) {
        if (ranges[i].low > ranges[last].high)
            ranges[++last] = ranges[i];
        else
            ranges[last].high = SLAB_MAX(ranges[last].high, ranges[i].high);
    }
    return last + 1;
}

slab_status slab_fields_finish(slab_lookup *self, slab_error *err)
{
    const slab_coordinate *in = &self->coordinate;
    slab_calendar_field field = *self->field == SLAB_FIELD_SEASON ? SLAB_FIELD_MONTH : *self->field;
    size_t count = self->range_count ? merge(self->ranges, self->range_count) : 0;
    for (size_t i = 0; i < in->count && count; i++) {
        slab_number time = slab_coordinate_number(in, i);
        if (time.missing) continue;
        /* Sums of doubles fall just short of the hour that they mean. */
        slab_instant instant =
            slab_var_is_whole(in->var) ? time.whole : slab_instant_round(time.whole, 1000000);
        int64_t value = slab_calendar_field_of(in->frame.calendar, instant, field);
        if (bsearch(&value, self->ranges, count, sizeof(range), compare_with_range))
            SLAB_TRY(slab_positions_add(&self->found, (int64_t)i, err));
    }
    if (self->found.count) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_INDEX, "no step of '%s' has such a %s", in->var->name,
                     slab_calendar_field_names[*self->field]);
}
