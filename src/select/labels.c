#include "select/labels.h"

#include "base/checked.h"

/* Keeps only the labels from `first` on that have the same padding as `label`, if any has. */
static void prefer_exact(slab_lookup *self, slab_strview label, size_t first)
{
    slab_coordinate *in = &self->coordinate;
    size_t kept = first;
    for (size_t i = first; i < self->found.count; i++) {
        slab_coordinate_label(in, (size_t)self->found.items[i]);
        slab_strview padded = {in->labels[0].size ? in->labels[0].data : "", in->labels[0].size};
        if (slab_strview_equal(padded, label)) self->found.items[kept++] = self->found.items[i];
    }
    if (kept > first) self->found.count = kept;
}

/* Padding with spaces does not count. */
static slab_status add_label(slab_lookup *self, const slab_value *value, bool typed,
                             slab_error *err)
{
    slab_coordinate *in = &self->coordinate;
    char room[64];
    size_t before = self->found.count;
    slab_strview given = slab_value_text(value, room), label = slab_strview_trim(given);
    slab_coordinate_ranks ranks = slab_coordinate_named(in, label);
    for (size_t rank = ranks.from; rank < ranks.to; rank++) {
        size_t position = slab_coordinate_position(in, rank);
        if (slab_coordinate_compare_label(in, position, label) == 0)
            SLAB_TRY(slab_positions_add(&self->found, (int64_t)position, err));
    }
    slab_positions_sort(&self->found, before);
    if (typed) prefer_exact(self, given, before);
    return slab_buf_status(&in->labels[0], err);
}

/* The first and last position of an end of a range. If the labels are sorted, a typed end need not
 * be one of them: it then lies between two, and `last` is the one before `first`. */
static slab_status find_end(slab_lookup *self, const slab_value *end, bool typed, int64_t *first,
                            int64_t *last, slab_error *err)
{
    slab_coordinate *in = &self->coordinate;
    size_t before = self->found.count;
    *first = 0;
    *last = (int64_t)in->count - 1;
    if (end->kind == SLAB_VALUE_NONE) return SLAB_OK;
    SLAB_TRY(add_label(self, end, typed, err));
    if (self->found.count > before) {
        *first = self->found.items[before];
        *last = self->found.items[self->found.count - 1];
        self->found.count = before;
        return SLAB_OK;
    }
    int direction = !typed ? 0 : in->count < 2 ? 1 : slab_coordinate_direction(in);
    if (!direction) return slab_lookup_refuse(self, &(slab_lookup_term){.from = *end}, err);
    char room[64];
    slab_strview label = slab_strview_trim(slab_value_text(end, room));
    while (*first <= *last && slab_coordinate_compare_label(in, (size_t)*first, label) != direction)
        ++*first;
    *last = *first - 1;
    return slab_buf_status(&in->labels[0], err);
}

/* A range of labels is those stored from the one to the other. */
slab_status slab_labels_add(slab_lookup *self, const slab_lookup_term *term, slab_error *err)
{
    self->single = !term->range;
    if (!term->range) return add_label(self, &term->from, term->typed, err);
    const slab_value *from = term->step < 0 ? &term->to : &term->from;
    const slab_value *to = term->step < 0 ? &term->from : &term->to;
    int64_t from_first, from_last, to_first, to_last;
    SLAB_TRY(find_end(self, from, term->typed, &from_first, &from_last, err));
    SLAB_TRY(find_end(self, to, term->typed, &to_first, &to_last, err));
    bool down =
        from_first > to_last && from->kind != SLAB_VALUE_NONE && to->kind != SLAB_VALUE_NONE;
    int64_t start = down ? to_first : from_first, stop = (down ? from_last : to_last) + 1;
    slab_index all = {.start = start, .step = 1, .count = stop - start};
    return slab_positions_add_all(&self->found, &all, err);
}
