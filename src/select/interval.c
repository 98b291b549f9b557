#include "select/interval.h"

#include "cf/instants.h"

#include <float.h>
#include <math.h>

#define FAR ((__int128)1 << 120)

static __int128 clamped(double value)
{
    return value >= 0x1p120 ? FAR : value <= -0x1p120 ? -FAR : (__int128)value;
}

static double largest_magnitude(slab_lookup *self)
{
    for (size_t i = 0; !self->measured && i < self->coordinate.count; i++) {
        slab_number number = slab_coordinate_number(&self->coordinate, i);
        if (!number.missing && isfinite(number.real))
            self->largest = fmax(self->largest, fabs(number.real));
    }
    self->measured = true;
    return self->largest;
}

/* A number stands for the stored float that is nearest to it, if that is off by no more than
 * rounding: 0.1 as a float32, or 0.30000000000000004 for 0.3. */
static double as_stored(slab_lookup *self, double value)
{
    slab_coordinate *in = &self->coordinate;
    if (slab_var_is_whole(in->var)) return value;
    double nearest = value, gap = INFINITY, next_gap = INFINITY;
    slab_coordinate_ranks near = slab_coordinate_around(in, value);
    for (size_t rank = near.from; rank < near.to; rank++) {
        slab_number number = slab_coordinate_number(in, slab_coordinate_position(in, rank));
        double own = fabs(number.real - value);
        if (number.missing || (number.real == nearest && own == gap)) continue;
        next_gap = fmin(next_gap, fmax(own, gap));
        if (own < gap) {
            gap = own;
            nearest = number.real;
        }
    }
    slab_dtype type = in->var->decode ? in->var->decode->type : in->var->type;
    double step = type.size == 2 ? 0x1p-11 : FLT_EPSILON;
    bool is_rounded = gap <= step * fabs(value) && (type.size < 8 || gap <= 1e-2 * next_gap);
    bool is_noise =
        gap <= FLT_EPSILON * largest_magnitude(self) && gap <= 1e-3 * next_gap && in->count > 1;
    return isfinite(gap) && (is_rounded || is_noise) ? nearest : value;
}

slab_lookup_interval slab_lookup_interval_of_real(slab_lookup *self, double value)
{
    double stored = as_stored(self, value);
    return (slab_lookup_interval){.low = clamped(ceil(value)),
                                  .high = clamped(floor(value)),
                                  .real_low = stored,
                                  .real_high = stored};
}

static slab_status of_number(slab_lookup *self, const slab_value *value, slab_lookup_interval *out,
                             slab_error *err)
{
    const slab_coordinate *in = &self->coordinate;
    int64_t unit = in->frame.unit;
    __int128 whole;
    double real;
    if (slab_value_real(value, &real)) {
        *out = slab_lookup_interval_of_real(self, real);
        if (slab_value_integer(value, &whole)) out->low = out->high = whole;
        return SLAB_OK;
    }
    if (unit && slab_value_duration(value, &whole)) {
        *out = slab_lookup_interval_of_real(self, (double)whole / (double)unit);
        out->low = whole / unit + (whole % unit > 0);
        out->high = whole / unit - (whole % unit < 0);
        return SLAB_OK;
    }
    char room[64];
    slab_strview text = slab_value_text(value, room);
    return slab_fail(err, SLAB_ERR_ARGUMENT, "'%.*s' is not a number%s", SLAB_STRVIEW_ARGS(text),
                     unit ? " or a duration such as 6h" : "");
}

/* How far off a time may be that another reader has decoded from the coordinate: by the last bits
 * of a double, and by rounding to microseconds. */
static __int128 rounding_at(const slab_coordinate *in, slab_instant instant)
{
    double bits = 2 * DBL_EPSILON * fabs((double)(instant - in->frame.epoch));
    bool coarse = in->frame.unit >= SLAB_SECOND;
    return (slab_var_is_whole(in->var) ? 0 : (__int128)bits) + (coarse ? SLAB_MICROSECOND : 0);
}

static slab_status of_date(const slab_coordinate *in, const slab_value *value,
                           slab_lookup_interval *out, slab_error *err)
{
    char room[64];
    slab_date date;
    slab_instant start = 0, stop = 0;
    bool parsed = slab_value_date(value, &date);
    if (!parsed || !slab_date_span(in->frame.calendar, &date, &start, &stop)) {
        slab_strview text = slab_value_text(value, room);
        if (parsed)
            return slab_fail(err, SLAB_ERR_ARGUMENT, "the %s calendar has no date %.*s",
                             slab_calendar_name(in->frame.calendar), SLAB_STRVIEW_ARGS(text));
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "'%.*s' is not a date such as 2001, 2001-06 or 2001-06-30T12:00",
                         SLAB_STRVIEW_ARGS(text));
    }
    /* Other readers show the error of a float32, and a time copied from them finds its step. */
    slab_instant stored =
        date.last >= SLAB_DATE_SECOND ? slab_time_as_stored(in->var, &in->frame, start) : start;
    __int128 slack = date.last == SLAB_DATE_FRACTION ? rounding_at(in, start) : 0;
    *out = (slab_lookup_interval){.low = stored - slack,
                                  .high = stored + (stop - start) + slack - 1,
                                  .slack = slack,
                                  .period = date.last < SLAB_DATE_DAY};
    return SLAB_OK;
}

slab_status slab_lookup_interval_of(slab_lookup *self, const slab_value *value,
                                    slab_lookup_interval *out, slab_error *err)
{
    *out = (slab_lookup_interval){-FAR, FAR, -INFINITY, INFINITY, 0, true};
    if (value->kind == SLAB_VALUE_NONE) return SLAB_OK;
    if (self->coordinate.dated) return of_date(&self->coordinate, value, out, err);
    return of_number(self, value, out, err);
}

slab_status slab_lookup_interval_add(slab_lookup *self, const slab_lookup_interval *from,
                                     const slab_lookup_interval *to, slab_error *err)
{
    slab_coordinate *in = &self->coordinate;
    size_t before = self->found.count;
    slab_coordinate_ranks ranks =
        slab_coordinate_between(in, (slab_number){.whole = from->low, .real = from->real_low},
                                (slab_number){.whole = to->high, .real = to->real_high});
    for (size_t rank = ranks.from; rank < ranks.to; rank++) {
        size_t position = slab_coordinate_position(in, rank);
        if (slab_lookup_interval_holds(from, to, slab_coordinate_number(in, position)))
            SLAB_TRY(slab_positions_add(&self->found, (int64_t)position, err));
    }
    if (in->order) slab_positions_sort(&self->found, before);
    return SLAB_OK;
}
