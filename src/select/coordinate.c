#include "select/coordinate.h"

#include "base/checked.h"
#include "base/mem.h"
#include "cf/instants.h"

#include <math.h>
#include <stdlib.h>

_Static_assert(SLAB_MAX_COORDINATE_VALUES <= UINT32_MAX, "`order` holds every position");

/* What is looked for: a label if the coordinate is of text. */
typedef struct sought {
    slab_number number;
    slab_strview label;
} sought;

slab_coordinate slab_coordinate_of(const slab_var *var, const void *values)
{
    slab_coordinate self = {.var = var, .values = values, .count = (size_t)var->shape[0]};
    self.text = slab_type_is_text(var->type);
    self.months = var->type.kind == SLAB_KIND_DATETIME &&
                  (strcmp(var->type.unit, "M") == 0 || strcmp(var->type.unit, "Y") == 0);
    if (!slab_var_frame(var, NULL, &self.frame)) self.frame = (slab_time_frame){0};
    self.dated = self.months || self.frame.dated;
    if (self.months) self.frame.calendar = SLAB_CALENDAR(PROLEPTIC);
    return self;
}

void slab_coordinate_release(slab_coordinate *self)
{
    slab_free(self->order);
    slab_buf_release(&self->labels[0]);
    slab_buf_release(&self->labels[1]);
}

static bool month_instant(const slab_coordinate *self, size_t position, slab_instant *out)
{
    slab_number number = slab_number_at(self->var, self->values, position);
    if (number.missing || fabs(number.real) > 1e12) return false;
    int64_t months = (int64_t)number.whole * (self->var->type.unit[0] == 'Y' ? 12 : 1);
    int month = (int)((months % 12 + 12) % 12);
    slab_date date = {.year = 1970 + (months - month) / 12, .month = month + 1, .day = 1};
    return slab_instant_of(SLAB_CALENDAR(PROLEPTIC), &date, out);
}

slab_number slab_coordinate_number(const slab_coordinate *self, size_t position)
{
    if (!self->dated) return slab_number_at(self->var, self->values, position);
    slab_number time = {.is_whole = true};
    time.missing = !(
        self->months ? month_instant(self, position, &time.whole)
                     : slab_time_at(self->var, &self->frame, self->values, position, &time.whole));
    return time;
}

static slab_strview label_in(const slab_coordinate *self, size_t position, slab_buf *room)
{
    slab_buf_truncate(room, 0);
    slab_label_at(self->var, self->values, position, room);
    return slab_strview_trim((slab_strview){room->data ? room->data : "", room->size});
}

slab_strview slab_coordinate_label(slab_coordinate *self, size_t position)
{
    return label_in(self, position, &self->labels[0]);
}

int slab_coordinate_compare_label(slab_coordinate *self, size_t position, slab_strview label)
{
    slab_strview own = slab_coordinate_label(self, position);
    int order = memcmp(own.at, label.at, SLAB_MIN(own.size, label.size));
    return order ? (order > 0) - (order < 0) : (own.size > label.size) - (own.size < label.size);
}

static int compare(slab_coordinate *self, size_t position, const sought *other)
{
    if (self->text) return slab_coordinate_compare_label(self, position, other->label);
    slab_number a = slab_coordinate_number(self, position), b = other->number;
    return a.is_whole ? (a.whole > b.whole) - (a.whole < b.whole)
                      : (a.real > b.real) - (a.real < b.real);
}

static int compare_positions(const void *left, const void *right, void *arg)
{
    slab_coordinate *self = arg;
    size_t second = *(const uint32_t *)right;
    sought other = {0};
    if (self->text)
        other.label = label_in(self, second, &self->labels[1]);
    else
        other.number = slab_coordinate_number(self, second);
    return compare(self, *(const uint32_t *)left, &other);
}

static int find_direction(slab_coordinate *self)
{
    int direction = 0;
    for (uint32_t i = 0; i < self->count; i++) {
        if (!self->text && slab_coordinate_number(self, i).missing) return 0;
        int step = i ? compare_positions(&i, &(uint32_t){i - 1}, self) : 0;
        if (step * direction < 0) return 0;
        if (step) direction = step;
    }
    return direction;
}

int slab_coordinate_direction(slab_coordinate *self)
{
    if (!self->directed) self->direction = find_direction(self);
    self->directed = true;
    return self->direction;
}

slab_status slab_coordinate_sort(slab_coordinate *self, slab_error *err)
{
    if (self->order) return SLAB_OK;
    if (!(self->order = slab_calloc(self->count, sizeof *self->order)))
        return slab_fail_memory(err);
    for (size_t i = 0; i < self->count; i++) {
        if (self->text || !slab_coordinate_number(self, i).missing)
            self->order[self->ordered++] = (uint32_t)i;
    }
    qsort_r(self->order, self->ordered, sizeof *self->order, compare_positions, self);
    SLAB_TRY(slab_buf_status(&self->labels[0], err));
    return slab_buf_status(&self->labels[1], err);
}

/* How many values are less than `other`, or with `or_equal` no greater. */
static size_t count_below(slab_coordinate *self, sought other, bool or_equal)
{
    size_t low = 0, high = self->ordered;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare(self, self->order[middle], &other) < (int)or_equal)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static slab_coordinate_ranks ranks_of(slab_coordinate *self, sought low, sought high)
{
    if (!self->order) return (slab_coordinate_ranks){0, self->count};
    return (slab_coordinate_ranks){count_below(self, low, false), count_below(self, high, true)};
}

slab_coordinate_ranks slab_coordinate_between(slab_coordinate *self, slab_number low,
                                              slab_number high)
{
    return ranks_of(self, (sought){.number = low}, (sought){.number = high});
}

slab_coordinate_ranks slab_coordinate_around(slab_coordinate *self, double value)
{
    slab_number low = {.real = value}, high = low;
    slab_coordinate_ranks found = slab_coordinate_between(self, low, high);
    for (int i = 0; i < 2 && self->order; i++) {
        if (found.from > 0) low = slab_coordinate_number(self, self->order[found.from - 1]);
        if (found.to < self->ordered) high = slab_coordinate_number(self, self->order[found.to]);
        found = slab_coordinate_between(self, low, high);
    }
    return found;
}

slab_coordinate_ranks slab_coordinate_named(slab_coordinate *self, slab_strview label)
{
    return ranks_of(self, (sought){.label = label}, (sought){.label = label});
}
