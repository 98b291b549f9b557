#include "select/nearest.h"

#include "base/checked.h"
#include "select/longitudes.h"

#include <float.h>
#include <math.h>

typedef struct search {
    slab_coordinate *in;
    slab_number wanted; /* `whole` is set if `is_whole` */
    bool circular;
    int side; /* the sign that an offset must have, or 0 */
    bool found;
    size_t position;
    double offset; /* of the best so far, from `wanted` */
} search;

static void consider(search *s, size_t rank)
{
    size_t position = slab_coordinate_position(s->in, rank);
    slab_number number = slab_coordinate_number(s->in, position);
    double offset = number.is_whole && s->wanted.is_whole ? (double)(number.whole - s->wanted.whole)
                                                          : number.real - s->wanted.real;
    if (s->circular) {
        offset = remainder(offset, 360);
        if (offset * s->side < 0) offset += 360 * s->side;
    }
    if (number.missing || isnan(offset) || offset * s->side < 0) return;
    /* Of two that are as near, pandas takes the greater. */
    bool better = fabs(offset) < fabs(s->offset) || (offset == -s->offset && offset > 0) ||
                  (offset == s->offset && position < s->position);
    if (s->found && !better) return;
    s->found = true;
    s->position = position;
    s->offset = offset;
}

static void consider_around(search *s, slab_number value)
{
    slab_coordinate_ranks ranks = slab_coordinate_between(s->in, value, value);
    size_t end = s->in->order ? SLAB_MIN(ranks.to + 1, s->in->ordered) : ranks.to;
    for (size_t rank = ranks.from - (ranks.from > 0); rank < end; rank++) consider(s, rank);
}

static void find(search *s)
{
    if (!s->circular || !s->in->order) {
        consider_around(s, s->wanted);
        return;
    }
    for (int turns = -SLAB_LONGITUDES_TURNS; turns <= SLAB_LONGITUDES_TURNS; turns++) {
        double real = remainder(s->wanted.real, 360) + 360 * turns;
        consider_around(s, (slab_number){.real = real, .whole = (__int128)floor(real)});
    }
}

/* In the units of the search's offsets. */
static slab_status tolerance_of(const slab_lookup *self, double *out, slab_error *err)
{
    const slab_coordinate *in = &self->coordinate;
    __int128 length;
    *out = INFINITY;
    if (self->tolerance.kind == SLAB_VALUE_NONE) return SLAB_OK;
    if (!in->dated && slab_value_real(&self->tolerance, out)) return SLAB_OK;
    if ((in->dated || in->frame.unit) && slab_value_duration(&self->tolerance, &length)) {
        *out = (double)length / (in->dated ? 1 : (double)in->frame.unit);
        return SLAB_OK;
    }
    return slab_fail(err, SLAB_ERR_ARGUMENT, "the tolerance for '%s' must be %s", in->var->name,
                     in->dated ? "a duration such as 3h" : "a number");
}

slab_status slab_nearest_add(slab_lookup *self, const slab_value *value,
                             const slab_lookup_interval *own, slab_error *err)
{
    slab_coordinate *in = &self->coordinate;
    search s = {.in = in, .circular = slab_longitudes_held(in)};
    s.wanted = (slab_number){.is_whole = in->dated || (own->low == own->high && !s.circular),
                             .whole = in->dated ? own->low + own->slack : own->high,
                             .real = own->real_low};
    if (s.circular && !isfinite(s.wanted.real)) return SLAB_OK;
    if (self->method != SLAB_LOOKUP_NEAREST) {
        int direction = slab_coordinate_direction(in);
        if (!direction && in->count > 1)
            return slab_fail(err, SLAB_ERR_ARGUMENT,
                             "pad and backfill need values that only rise or only fall");
        s.side = (self->method == SLAB_LOOKUP_PAD) == (direction < 0) ? 1 : -1;
    }
    double tolerance;
    SLAB_TRY(tolerance_of(self, &tolerance, err));
    find(&s);
    if (!s.found) return SLAB_OK;
    double rounding = in->dated ? (double)own->slack : 4 * DBL_EPSILON * fabs(s.wanted.real);
    if (fabs(s.offset) <= tolerance + rounding)
        return slab_positions_add(&self->found, (int64_t)s.position, err);
    char nearest[64], rooms[2][64];
    slab_describe_value(in->var, in->dated && in->frame.unit ? &in->frame : NULL, in->values,
                        s.position, nearest);
    slab_strview wanted = slab_value_text(value, rooms[0]);
    slab_strview limit = slab_value_text(&self->tolerance, rooms[1]);
    return slab_fail(err, SLAB_ERR_INDEX, "nothing is within %.*s of %.*s; the nearest is %s",
                     SLAB_STRVIEW_ARGS(limit), SLAB_STRVIEW_ARGS(wanted), nearest);
}
