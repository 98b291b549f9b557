/* Finding numbers, dates and labels in a coordinate, which may be in any order. */
#include "select/coordinate.h"

#include "base/checked.h"
#include "cf/units.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

typedef struct lookup {
    slab_coordinate in;
    bool has_commas; /* in any label; known once one has been looked for */
    double largest;  /* of the floats' finite magnitudes */
    const slab_warner *warner;
    slab_positions *out;
} lookup;

/* What one end of a range, or a lone value, stands for; both ends are included. */
typedef struct interval {
    __int128 low;
    __int128 high;
    double real_low;
    double real_high;
    __int128 slack; /* by which both ends of an instant were moved outward */
    bool sharp;     /* it names a value, where a year or a month names a stretch */
} interval;

#define MAX_LABEL_COMMAS 8
/* From here on, sorting costs less than going through the coordinate for each. */
#define MANY_TERMS 24
#define FAR ((__int128)1 << 120)

static slab_status refuse_absent(const lookup *self, slab_strview term, slab_error *err)
{
    char first[64] = "nothing", last[64] = "nothing";
    const slab_time_frame *frame = self->in.dated && self->in.frame.unit ? &self->in.frame : NULL;
    if (self->in.count > 0) {
        slab_describe_value(self->in.var, frame, self->in.values, 0, first);
        slab_describe_value(self->in.var, frame, self->in.values, self->in.count - 1, last);
    }
    return slab_fail(err, SLAB_ERR_INDEX, "nothing matches '%.*s'; '%s' runs from %s to %s",
                     SLAB_TERM_ARGS(term), self->in.var->name, first, last);
}

static bool parse_real(slab_strview term, double *out)
{
    char text[64], *end;
    if (term.size == 0 || term.size >= sizeof(text)) return false;
    memcpy(text, term.at, term.size);
    text[term.size] = '\0';
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return false;
    *out = strtod_l(text, &end, plain);
    freelocale(plain);
    return end == text + term.size && !isnan(*out);
}

static __int128 clamped(double value)
{
    return value >= 0x1p120 ? FAR : value <= -0x1p120 ? -FAR : (__int128)value;
}

static bool has_floats(const slab_coordinate *in)
{
    return !in->dated && !slab_var_is_whole(in->var);
}

/* A number stands for the stored float that is nearest to it, if that is off by no more than
 * rounding: 0.1 as a float32, or 0.30000000000000004 for 0.3. */
static double snapped(lookup *self, double value)
{
    if (!has_floats(&self->in)) return value;
    double nearest = value, gap = INFINITY, next_gap = INFINITY;
    slab_places near = slab_coordinate_around(&self->in, value);
    for (size_t place = near.from; place < near.to; place++) {
        slab_number number =
            slab_coordinate_number(&self->in, slab_coordinate_position(&self->in, place));
        double own = fabs(number.real - value);
        if (number.missing || (number.real == nearest && own == gap)) continue;
        next_gap = fmin(next_gap, fmax(own, gap));
        if (own < gap) {
            gap = own;
            nearest = number.real;
        }
    }
    slab_dtype type = self->in.var->decode ? self->in.var->decode->type : self->in.var->type;
    double step = type.size == 2 ? 0x1p-11 : FLT_EPSILON;
    bool is_rounded = gap <= step * fabs(value) && (type.size < 8 || gap <= 1e-2 * next_gap);
    bool is_noise =
        gap <= FLT_EPSILON * self->largest && gap <= 1e-3 * next_gap && self->in.count > 1;
    return isfinite(gap) && (is_rounded || is_noise) ? nearest : value;
}

static bool parse_number(lookup *self, slab_strview term, interval *out)
{
    double real;
    if (!parse_real(term, &real)) return false;
    *out = (interval){clamped(ceil(real)), clamped(floor(real)), 0, 0, 0, true};
    out->real_low = out->real_high = snapped(self, real);
    __int128 whole;
    if (slab_strview_integer(term, &whole)) out->low = out->high = whole;
    return true;
}

/* "6h" or "2 days", in a coordinate of durations. */
static bool parse_duration(lookup *self, slab_strview term, interval *out)
{
    char name[16] = "";
    slab_strview amount = term;
    while (amount.size > 0 && (unsigned)((amount.at[amount.size - 1] | ' ') - 'a') < 26)
        amount.size--;
    if (!self->in.frame.unit || term.size - amount.size >= sizeof(name)) return false;
    memcpy(name, term.at + amount.size, term.size - amount.size);
    slab_time_frame given = {0};
    for (int i = 0; i < SLAB_TIME_UNIT_COUNT; i++) {
        if (strcmp(name, slab_time_units[i].numpy) == 0) given.unit = slab_time_units[i].length;
    }
    if (!given.unit && !slab_time_frame_parse(name, NULL, &given)) return false;
    amount = slab_strview_trim(amount);
    __int128 length;
    double real;
    if (slab_strview_integer(amount, &length)) {
        length *= given.unit;
    } else if (!parse_real(amount, &real) || !slab_instant_of_real(&given, real, &length)) {
        return false;
    }
    __int128 whole = length / self->in.frame.unit, rest = length % self->in.frame.unit;
    real = snapped(self, (double)length / (double)self->in.frame.unit);
    *out = (interval){whole + (rest > 0), whole - (rest < 0), real, real, 0, true};
    return true;
}

/* With years of four digits or more, a colon between dates is never one within a time of day. */
static bool parse_date(slab_strview term, slab_date *date)
{
    return slab_date_parse(term.at, term.size, date) && date->year_digits >= 4;
}

/* How far off a time may be that another reader has decoded from the coordinate: by the last bits
 * of a double, and by rounding to microseconds. */
static __int128 rounding_at(const slab_coordinate *in, slab_instant instant)
{
    double bits = 2 * DBL_EPSILON * fabs((double)(instant - in->frame.epoch));
    bool coarse = in->frame.unit >= SLAB_SECOND;
    return (slab_var_is_whole(in->var) ? 0 : (__int128)bits) + (coarse ? SLAB_MICROSECOND : 0);
}

static slab_status parse_end(lookup *self, slab_strview term, interval *out, slab_error *err)
{
    slab_date date;
    if (term.size == 0) {
        *out = (interval){-FAR, FAR, -INFINITY, INFINITY, 0, false};
    } else if (!self->in.dated) {
        if (parse_number(self, term, out) || parse_duration(self, term, out)) return SLAB_OK;
        return slab_fail(err, SLAB_ERR_ARGUMENT, "'%.*s' is not a number%s", SLAB_TERM_ARGS(term),
                         self->in.frame.unit ? " or a duration such as 6h" : "");
    } else if (!parse_date(term, &date)) {
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "'%.*s' is not a date such as 2001, 2001-06 or 2001-06-30T12:00",
                         SLAB_TERM_ARGS(term));
    } else if (slab_date_span(self->in.frame.calendar, &date, &out->low, &out->high)) {
        out->slack = date.last == SLAB_DATE_FRACTION ? rounding_at(&self->in, out->low) : 0;
        out->low -= out->slack;
        out->high += out->slack - 1;
        out->sharp = date.last >= SLAB_DATE_DAY;
    } else {
        return slab_fail(err, SLAB_ERR_ARGUMENT, "the %s calendar has no date %.*s",
                         slab_calendar_name(self->in.frame.calendar), SLAB_TERM_ARGS(term));
    }
    return SLAB_OK;
}

/* False if the term is no range. */
static bool split_range(const lookup *self, slab_strview term, slab_strview *from, slab_strview *to)
{
    slab_date date;
    if (self->in.dated && parse_date(term, &date)) return false;
    for (size_t i = 0; i < term.size; i++) {
        if (term.at[i] != ':') continue;
        *from = slab_strview_trim((slab_strview){term.at, i});
        *to = slab_strview_trim((slab_strview){term.at + i + 1, term.size - i - 1});
        if (!self->in.dated || ((from->size == 0 || parse_date(*from, &date)) &&
                                (to->size == 0 || parse_date(*to, &date)))) {
            return true;
        }
    }
    return false;
}

static int compare_positions(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* Puts the positions from `first` on, which one term took, in stored order. */
static void restore_order(const lookup *self, size_t first)
{
    slab_positions *out = self->out;
    if (self->in.order && out->count > first)
        qsort(out->items + first, out->count - first, sizeof(*out->items), compare_positions);
}

/* 350:10 may well be meant across the seam, and not as the rest of the globe. */
static bool crosses_seam(const lookup *self, interval from, interval to)
{
    const char *name = slab_var_base(self->in.var),
               *units = slab_attrs_text(self->in.var->attrs, "units");
    bool longitude = strcasecmp(name, "lon") == 0 || strcasecmp(name, "longitude") == 0 ||
                     (units && slab_units_agree(units, "degrees_east"));
    double width = from.real_low - to.real_high;
    return longitude && width >= 180 && width < 360 && self->in.count > 1 &&
           slab_coordinate_number(&self->in, 0).real < slab_coordinate_number(&self->in, 1).real;
}

static slab_status add_numbers(lookup *self, slab_strview term, slab_error *err)
{
    slab_strview from = term, to = term;
    bool range = split_range(self, term, &from, &to);
    interval a = {0}, b = {0};
    SLAB_TRY(parse_end(self, range ? from : term, &a, err));
    SLAB_TRY(parse_end(self, range ? to : term, &b, err));
    /* The ends may come in either order, as the coordinate may. */
    bool backward = self->in.dated ? a.low > b.high : a.real_low > b.real_high || a.high > b.low;
    if (backward && from.size > 0 && to.size > 0) {
        if (!self->in.dated && crosses_seam(self, a, b)) {
            slab_warn(self->warner,
                      "'%.*s' selects the longitudes between its ends; write '%.*s:,:%.*s' to go "
                      "east across the seam",
                      SLAB_TERM_ARGS(term), SLAB_TERM_ARGS(from), SLAB_TERM_ARGS(to));
        }
        interval first = b;
        b = a;
        a = first;
    }
    size_t before = self->out->count;
    bool exact = false;
    slab_places found =
        slab_coordinate_between(&self->in, (slab_number){.whole = a.low, .real = a.real_low},
                                (slab_number){.whole = b.high, .real = b.real_high});
    for (size_t place = found.from; place < found.to; place++) {
        size_t i = slab_coordinate_position(&self->in, place);
        slab_number number = slab_coordinate_number(&self->in, i);
        bool inside = number.is_whole ? a.low <= number.whole && number.whole <= b.high
                                      : a.real_low <= number.real && number.real <= b.real_high;
        if (number.missing || !inside) continue;
        exact = !self->in.dated || number.whole <= a.low + 2 * a.slack;
        SLAB_TRY(slab_positions_add(self->out, (int64_t)i, err));
    }
    restore_order(self, before);
    self->out->single = !range && a.sharp && exact;
    return self->out->count > before ? SLAB_OK : refuse_absent(self, term, err);
}

/* Adds the positions of a label. Padding with spaces does not count. */
static slab_status find_label(lookup *self, slab_strview term, slab_error *err)
{
    size_t before = self->out->count;
    slab_places found = slab_coordinate_named(&self->in, term);
    for (size_t place = found.from; place < found.to; place++) {
        size_t i = slab_coordinate_position(&self->in, place);
        slab_strview label = slab_coordinate_label(&self->in, i);
        self->has_commas |= memchr(label.at, ',', label.size) != NULL;
        if (label.size == term.size && memcmp(label.at, term.at, term.size) == 0) {
            SLAB_TRY(slab_positions_add(self->out, (int64_t)i, err));
        }
    }
    restore_order(self, before);
    return slab_buf_status(&self->in.labels[0], err);
}

/* A range of labels is those stored from the one to the other. */
static slab_status add_labels(lookup *self, slab_strview term, slab_error *err)
{
    size_t before = self->out->count;
    SLAB_TRY(find_label(self, term, err));
    self->out->single = self->out->count > before;
    if (self->out->single) return SLAB_OK;
    slab_strview ends[2];
    if (!split_range(self, term, &ends[0], &ends[1])) return refuse_absent(self, term, err);
    int64_t at[2] = {0, (int64_t)self->in.count - 1};
    for (int end = 0; end < 2; end++) {
        if (ends[end].size == 0) continue;
        SLAB_TRY(find_label(self, ends[end], err));
        if (self->out->count == before) return refuse_absent(self, ends[end], err);
        at[end] = self->out->items[end ? self->out->count - 1 : before];
        self->out->count = before;
    }
    for (int64_t i = SLAB_MIN(at[0], at[1]); i <= SLAB_MAX(at[0], at[1]) && self->in.count > 0;
         i++) {
        SLAB_TRY(slab_positions_add(self->out, i, err));
    }
    return SLAB_OK;
}

/* Takes the longest label at the start of the list `*rest`, since labels may hold commas. If there
 * is none, `term`, the text before the first comma, may still be a range. */
static slab_status add_next_label(lookup *self, slab_strview term, slab_strview *rest,
                                  slab_error *err)
{
    slab_strview after[MAX_LABEL_COMMAS], labels[MAX_LABEL_COMMAS], left = *rest;
    int count = 0;
    for (; self->has_commas && count < MAX_LABEL_COMMAS && left.at; count++) {
        slab_strview piece = slab_strview_next(&left, ',');
        labels[count] = (slab_strview){term.at, (size_t)(piece.at + piece.size - term.at)};
        after[count] = left;
    }
    for (size_t before = self->out->count; count-- > 0;) {
        SLAB_TRY(find_label(self, labels[count], err));
        if (self->out->count == before) continue;
        *rest = after[count];
        return SLAB_OK;
    }
    return add_labels(self, term, err);
}

static double largest_float(const slab_coordinate *in)
{
    double largest = 0;
    for (size_t i = 0; has_floats(in) && i < in->count; i++) {
        slab_number number = slab_coordinate_number(in, i);
        if (!number.missing && isfinite(number.real)) largest = fmax(largest, fabs(number.real));
    }
    return largest;
}

static bool is_long_list(slab_strview rest)
{
    for (int i = 0; i < MANY_TERMS && rest.at; i++) slab_strview_next(&rest, ',');
    return rest.at != NULL;
}

slab_status slab_select_lookup(const slab_var *coordinate, const void *values, slab_strview text,
                               const slab_warner *warner, slab_positions *out, slab_error *err)
{
    lookup self = {.in = slab_coordinate_of(coordinate, values), .warner = warner, .out = out};
    bool labels = slab_type_is_text(coordinate->type);
    if (!labels) self.largest = largest_float(&self.in);
    /* One label may hold commas. */
    slab_status rc = labels ? find_label(&self, text, err) : SLAB_OK;
    out->single = out->count > 0;
    if (rc == SLAB_OK && is_long_list(text)) rc = slab_coordinate_sort(&self.in, err);
    for (slab_strview rest = out->single ? (slab_strview){0} : text; rest.at && rc == SLAB_OK;) {
        slab_strview term = slab_strview_next(&rest, ',');
        if (term.size > 0) {
            rc = labels ? add_next_label(&self, term, &rest, err) : add_numbers(&self, term, err);
        } else if (rest.at) {
            rc = slab_fail(err, SLAB_ERR_ARGUMENT, "a value is missing before a comma");
        }
        if (term.size < text.size) out->single = false;
        if (rc == SLAB_OK) rc = slab_check_cancel(err);
    }
    slab_coordinate_release(&self.in);
    return rc;
}
