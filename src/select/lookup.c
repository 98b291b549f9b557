#include "select/lookup.h"

#include "base/mem.h"
#include "base/pool.h"
#include "select/fields.h"
#include "select/labels.h"
#include "select/numbers.h"

/* From here on, sorting costs less than going through the coordinate for each. */
#define MANY_TERMS 24

slab_status slab_lookup_refuse(const slab_lookup *self, const slab_lookup_term *term,
                               slab_error *err)
{
    const slab_coordinate *in = &self->coordinate;
    char first[64] = "nothing", last[64] = "nothing", rooms[2][64];
    const slab_time_frame *frame = in->dated && in->frame.unit ? &in->frame : NULL;
    if (in->count > 0) {
        slab_describe_value(in->var, frame, in->values, 0, first);
        slab_describe_value(in->var, frame, in->values, in->count - 1, last);
    }
    slab_strview from = slab_value_text(&term->from, rooms[0]);
    slab_strview to = term->range ? slab_value_text(&term->to, rooms[1]) : slab_strview_of("");
    return slab_fail(err, SLAB_ERR_INDEX, "nothing matches '%.*s%s%.*s'; '%s' runs from %s to %s",
                     SLAB_STRVIEW_ARGS(from), term->range ? ":" : "", SLAB_STRVIEW_ARGS(to),
                     in->var->name, first, last);
}

slab_status slab_lookup_add(slab_lookup *self, const slab_lookup_term *term, slab_error *err)
{
    self->single = false;
    if (!term->range && term->from.kind == SLAB_VALUE_NONE)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a value is missing");
    if (self->field) return slab_fields_add(self, term, err);
    if (++self->term_count == MANY_TERMS) SLAB_TRY(slab_coordinate_sort(&self->coordinate, err));
    size_t before = self->found.count;
    SLAB_TRY((self->coordinate.text ? slab_labels_add : slab_numbers_add)(self, term, err));
    if (term->step) slab_positions_thin(&self->found, before, term->step);
    if (self->found.count > before) return slab_check_cancel(err);
    if (!term->range || !term->typed) return slab_lookup_refuse(self, term, err);
    slab_error why;
    slab_lookup_refuse(self, term, &why);
    slab_warn(self->warner, "the selection is empty: %s", why.message);
    return SLAB_OK;
}

slab_status slab_lookup_finish(slab_lookup *self, slab_error *err)
{
    return self->field ? slab_fields_finish(self, err) : SLAB_OK;
}

void slab_lookup_release(slab_lookup *self)
{
    slab_coordinate_release(&self->coordinate);
    slab_free(self->found.items);
    slab_free(self->turns);
    slab_free(self->ranges);
}
