#include "select/numbers.h"

#include "select/interval.h"
#include "select/longitudes.h"
#include "select/nearest.h"

/* A time whose dates are not known can be selected by its numbers. But text such as "1990" is
 * surely meant as a date, and must not be taken for one of them. */
static slab_status refuse_date(const slab_coordinate *in, const slab_value *value, slab_error *err)
{
    slab_date date;
    slab_time_frame frame;
    if (in->dated || !slab_var_is_dated(in->var, NULL) || value->kind == SLAB_VALUE_INTEGER ||
        !slab_value_date(value, &date))
        return SLAB_OK;
    slab_status rc = slab_var_dated_frame(in->var, NULL, &frame, err);
    if (rc != SLAB_OK)
        slab_error_prefix(err, "select it by position, or by numbers such as 1990.0, not by date");
    return rc;
}

/* In xarray a slice runs in stored order, unless its ends are dates as text. */
static bool runs_down(slab_lookup *self, const slab_lookup_term *term)
{
    const slab_value *end = term->from.kind == SLAB_VALUE_NONE ? &term->to : &term->from;
    bool by_value = !term->typed || (self->coordinate.dated && end->kind != SLAB_VALUE_DATE);
    return (!by_value && slab_coordinate_direction(&self->coordinate) < 0) != (term->step < 0);
}

static slab_status add_range(slab_lookup *self, const slab_lookup_term *term, slab_error *err)
{
    slab_lookup_interval from, to;
    SLAB_TRY(slab_lookup_interval_of(self, &term->from, &from, err));
    SLAB_TRY(slab_lookup_interval_of(self, &term->to, &to, err));
    bool open = term->from.kind == SLAB_VALUE_NONE || term->to.kind == SLAB_VALUE_NONE;
    if (!open && slab_longitudes_held(&self->coordinate)) {
        bool added = false;
        SLAB_TRY(slab_longitudes_add_range(self, term, &added, err));
        if (added) return SLAB_OK;
    }
    /* The ends may come in either order, as the coordinate may. */
    bool down = open                     ? runs_down(self, term)
                : self->coordinate.dated ? from.low > to.high
                                         : from.real_low > to.real_high || from.high > to.low;
    return slab_lookup_interval_add(self, down ? &to : &from, down ? &from : &to, err);
}

static slab_status add_value(slab_lookup *self, const slab_value *value, slab_error *err)
{
    const slab_coordinate *in = &self->coordinate;
    size_t before = self->found.count;
    slab_lookup_interval own;
    SLAB_TRY(slab_lookup_interval_of(self, value, &own, err));
    if (self->method != SLAB_LOOKUP_EXACT && in->dated && !own.period)
        own.high = own.low + 2 * own.slack;
    SLAB_TRY(slab_lookup_interval_add(self, &own, &own, err));
    if (self->found.count == before && slab_longitudes_held(in))
        SLAB_TRY(slab_longitudes_add_value(self, own.real_low, err));
    if (self->method != SLAB_LOOKUP_EXACT) {
        if (self->found.count == before) SLAB_TRY(slab_nearest_add(self, value, &own, err));
        self->single = true;
    } else if (self->found.count > before && !own.period) {
        slab_number first = slab_coordinate_number(in, (size_t)self->found.items[before]);
        self->single = !in->dated || first.whole <= own.low + 2 * own.slack;
    }
    return SLAB_OK;
}

slab_status slab_numbers_add(slab_lookup *self, const slab_lookup_term *term, slab_error *err)
{
    SLAB_TRY(refuse_date(&self->coordinate, &term->from, err));
    if (!term->range) return add_value(self, &term->from, err);
    SLAB_TRY(refuse_date(&self->coordinate, &term->to, err));
    return add_range(self, term, err);
}
