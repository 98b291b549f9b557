#include "join/shape.h"

#include "base/checked.h"
#include "cf/promote.h"
#include "join/gaps.h"
#include "manifest/attrs.h"
#include "manifest/inline.h"

#include <stdio.h>

static void describe_shape(const slab_var *var, char text[200])
{
    size_t size = 0;
    text[0] = '\0';
    for (int axis = 0; axis < var->rank && size < 200; axis++) {
        char room[16];
        size += (size_t)snprintf(text + size, 200 - size, "%s%s=%lld", axis ? ", " : "",
                                 slab_var_dim(var, axis, room), (long long)var->shape[axis]);
    }
}

slab_status slab_refuse_shapes(const slab_join_input_var *a, const slab_join_input_var *b,
                               slab_error *err)
{
    char left[200], right[200];
    describe_shape(a->var, left);
    describe_shape(b->var, right);
    return slab_fail(err, SLAB_ERR_COMBINE,
                     "variable '%s' has dimensions (%s) in %s but (%s) in %s", a->var->name, left,
                     slab_join_source_of(a), right, slab_join_source_of(b));
}

static int added_axes(const slab_join_input_var *input_var)
{
    return input_var->role == SLAB_ROLE_STACKED;
}

/* Starts the variable as the model's, with the joining dimension. */
static slab_status start_shape(slab_join_shape *self, int64_t **shape, const char ***dims,
                               slab_error *err)
{
    const slab_var *from = self->model->var;
    int added = added_axes(self->model), rank = from->rank + added;
    if (rank > SLAB_MAX_RANK)
        return slab_fail(err, SLAB_ERR_COMBINE, "%s: variable '%s' would have over %d dimensions",
                         slab_join_source_of(self->model), from->name, SLAB_MAX_RANK);
    *shape = slab_arena_alloc(self->arena, (size_t)rank, sizeof **shape);
    *dims = slab_arena_alloc(self->arena, (size_t)rank, sizeof **dims);
    if (!*shape || !*dims) return slab_fail_memory(err);
    (*dims)[0] = self->state->dim;
    for (int axis = 0; axis < from->rank; axis++) {
        char room[16];
        (*shape)[added + axis] = from->shape[axis];
        (*dims)[added + axis] = slab_arena_strdup(self->arena, slab_var_dim(from, axis, room));
        if (!(*dims)[added + axis]) return slab_fail_memory(err);
    }
    self->var = *from;
    self->var.rank = rank;
    self->var.row_axis = self->model->axis;
    self->var.shape = *shape;
    self->var.dims = from->dims || added ? *dims : NULL;
    (*shape)[self->var.row_axis] = self->sequence->length;
    return SLAB_OK;
}

static slab_status join_shapes(slab_join_shape *self, slab_error *err)
{
    int64_t *shape = NULL;
    const char **dims = NULL;
    SLAB_TRY(start_shape(self, &shape, &dims, err));
    int last = self->var.rank - 1;
    bool chars = slab_var_is_chars(self->model->var) && last != self->var.row_axis;
    int64_t model_width = shape[last];
    for (size_t r = 0; r < self->sequence->run_count; r++) {
        const slab_join_input_var *input_var = slab_join_run_var(&self->sequence->runs[r]);
        int added = added_axes(input_var);
        bool same =
            input_var->var->rank + added == self->var.rank && input_var->axis == self->var.row_axis;
        for (int axis = added; axis <= last && same; axis++) {
            char room[16];
            int64_t length = input_var->var->shape[axis - added];
            if (chars && axis == last && slab_var_is_chars(input_var->var)) {
                self->widened |= length != model_width;
                shape[last] = SLAB_MAX(shape[last], length);
            } else {
                same = strcmp(slab_var_dim(input_var->var, axis - added, room), dims[axis]) == 0 &&
                       (axis == self->var.row_axis || length == shape[axis]);
            }
        }
        if (!same) return slab_refuse_shapes(self->model, input_var, err);
    }
    /* Other variables may share the model's dimension of characters, so a longer one is new. */
    if (shape[last] != model_width) {
        dims[last] = slab_arena_sprintf(self->arena, "string%lld", (long long)shape[last]);
        if (!dims[last]) return slab_fail_memory(err);
    }
    return SLAB_OK;
}

static slab_status refuse_types(const slab_join_input_var *a, const slab_join_input_var *b,
                                const char *why, slab_error *err)
{
    char left[32], right[32];
    slab_dtype_name(slab_decoded_type(a->var), left);
    slab_dtype_name(slab_decoded_type(b->var), right);
    return slab_fail(err, SLAB_ERR_COMBINE, "variable '%s' has type %s in %s but %s in %s, and %s",
                     a->var->name, left, slab_join_source_of(a), right, slab_join_source_of(b),
                     why);
}

/* Whether a double holds the input variable's values: by their type, or else because they are
 * known. */
static bool fits_double(const slab_join_input_var *input_var)
{
    slab_dtype type = slab_decoded_type(input_var->var);
    if (type.kind == SLAB_KIND_FLOAT || type.size < 8) return true;
    size_t count = (size_t)slab_var_count(input_var->var);
    for (size_t i = 0; i < count && input_var->values; i++) {
        slab_number number = slab_number_at(input_var->var, input_var->values, i);
        if (!number.is_whole || (__int128)number.real != number.whole) return false;
    }
    return input_var->values != NULL;
}

static slab_status join_types(slab_join_shape *self, slab_error *err)
{
    const slab_join_sequence *sequence = self->sequence;
    const slab_join_input_var *other = NULL;
    for (size_t r = 0; r < sequence->run_count && !other; r++) {
        const slab_join_input_var *input_var = slab_join_run_var(&sequence->runs[r]);
        if (!slab_stored_alike(input_var->var, self->model->var)) other = input_var;
    }
    if (!other) return SLAB_OK;

    slab_promotion promotion = {0};
    const slab_join_input_var *inexact = NULL, *unlike = NULL;
    for (size_t r = 0; r < sequence->run_count; r++) {
        const slab_join_input_var *input_var = slab_join_run_var(&sequence->runs[r]);
        slab_dtype type = slab_decoded_type(input_var->var);
        if (input_var->var->undecodable)
            return slab_fail(err, SLAB_ERR_COMBINE,
                             "variable '%s' is stored differently in %s and %s, and cannot be "
                             "decoded in %s: %s",
                             input_var->var->name, slab_join_source_of(self->model),
                             slab_join_source_of(other), slab_join_source_of(input_var),
                             input_var->var->undecodable);
        if (!slab_promotion_add(&promotion, type) ||
            !slab_same_fields(input_var->var, self->model->var))
            return refuse_types(self->model, input_var, "no type holds both", err);
        if (!unlike && !slab_dtype_equal(type, slab_decoded_type(self->model->var)))
            unlike = input_var;
        if (!inexact && slab_dtype_is_number(type) && !fits_double(input_var)) inexact = input_var;
    }
    if (inexact && unlike && promotion.type.kind == SLAB_KIND_FLOAT)
        return refuse_types(self->model, inexact == self->model ? unlike : inexact,
                            "no type holds all their values exactly", err);
    self->decoded = true;
    self->var.type = promotion.type;
    self->var.decode = NULL;
    if (!slab_dtype_is_number(promotion.type)) return SLAB_OK;
    return slab_attrs_decoded(self->arena, self->model->var, false, &self->var.attrs, err);
}

static bool is_boolean(const slab_var *var)
{
    const char *dtype = slab_attrs_text(var->attrs, "dtype");
    return var->type.kind == SLAB_KIND_BOOL || (dtype && strcmp(dtype, "bool") == 0);
}

/* xarray marks booleans in NetCDF by an attribute, which would make booleans of other files'
 * numbers too. */
static slab_status join_booleans(slab_join_shape *self, slab_error *err)
{
    if (!is_boolean(self->model->var)) return SLAB_OK;
    for (size_t r = 0; r < self->sequence->run_count; r++) {
        if (!is_boolean(slab_join_run_var(&self->sequence->runs[r])->var))
            return slab_attrs_remove(self->arena, &self->var.attrs, "dtype", err);
    }
    return SLAB_OK;
}

slab_status slab_join_shape_describe(slab_join_shape *self, slab_error *err)
{
    self->model = slab_join_run_var(&self->sequence->runs[0]);
    SLAB_TRY(join_shapes(self, err));
    SLAB_TRY(join_types(self, err));
    SLAB_TRY(join_booleans(self, err));
    bool gaps = self->sequence->gaps;
    for (size_t r = 0; r < self->sequence->run_count; r++)
        gaps |= slab_join_run_var(&self->sequence->runs[r])->var->fill != NULL;
    self->var.fill = NULL;
    return gaps ? slab_join_allow_gaps(self->arena, &self->var, &self->decoded, err) : SLAB_OK;
}
