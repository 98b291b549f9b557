/* Building the result's variables from the parts of the copies. */
#include "join/shape.h"

#include "base/checked.h"
#include "base/mem.h"
#include "join/detach.h"
#include "join/storage.h"

typedef struct part_list {
    slab_part *items;
    size_t count;
    size_t capacity;
    int64_t length;
    slab_recent_layouts layouts;
} part_list;

static slab_status refuse_parts(const slab_join_shape *self, const slab_join_input_var *copy,
                                const char *why, slab_error *err)
{
    return slab_fail(err, SLAB_ERR_COMBINE,
                     "variable '%s' of %s cannot be joined along '%s': %s; join the original files",
                     copy->var->name, slab_join_source_of(copy), self->plan->options.dim, why);
}

/* Adds the stored positions of `part` from `skip` for `length`. */
static slab_status add_part(const slab_join_shape *self, const slab_join_input_var *copy,
                            slab_part part, int64_t skip, int64_t length, part_list *list,
                            slab_error *err)
{
    part.start = list->length;
    part.skip = skip;
    part.length = length;
    if (self->decoded && copy->var->decode) {
        if (part.unpack || !slab_dtype_equal(part.layout->type, copy->var->type)) {
            return refuse_parts(self, copy, "an earlier join has decoded it in part", err);
        }
        part.unpack = copy->var->decode;
    }
    if (self->widened && (part.layout->fill || part.layout->pad)) {
        slab_layout *padded = slab_arena_dup(self->arena, part.layout, sizeof(*padded));
        if (!padded) return slab_fail_memory(err);
        padded->pad = "";
        part.layout = padded;
    }
    if (self->arena == &self->plan->result->arena) {
        SLAB_TRY(slab_part_detach(self->plan, copy->member, &list->layouts, &part, err));
    }
    SLAB_TRY(slab_grow((void *)&list->items, &list->capacity, list->count + 1, sizeof(part), err));
    list->items[list->count++] = part;
    list->length += length;
    return SLAB_OK;
}

/* Whether the variable is all of one stored array, and so has no axis that it depends on. */
static bool is_one_piece(const slab_var *var)
{
    const slab_part *part = var->parts;
    int axis = var->axis - (var->rank - part->layout->rank);
    if (var->part_count > 1 || part->skip > 0) return false;
    return axis < 0 || var->rank == 0 || part->layout->unreadable ||
           part->extent[axis] <= var->shape[var->axis];
}

static slab_status add_run(const slab_join_shape *self, const slab_join_run *run, part_list *list,
                           slab_error *err)
{
    const slab_join_input_var *copy = slab_run_copy(run);
    const slab_var *var = copy->var;
    if (copy->role == SLAB_ROLE_STACKED || var->axis != copy->axis || run->length == 0) {
        if (run->length > 0 && !is_one_piece(var)) {
            return refuse_parts(self, copy, "it was joined along another dimension before", err);
        }
        return add_part(self, copy, var->parts[0], run->skip, run->length, list, err);
    }
    size_t low = slab_var_part_at(var, run->skip);
    int64_t stop = run->skip + run->length;
    for (size_t p = low; p < var->part_count && var->parts[p].start < stop; p++) {
        const slab_part *part = &var->parts[p];
        int64_t from = SLAB_MAX(part->start, run->skip);
        int64_t length = SLAB_MIN(part->start + part->length, stop) - from;
        if (length <= 0) continue;
        SLAB_TRY(add_part(self, copy, *part, part->skip + from - part->start, length, list, err));
    }
    return SLAB_OK;
}

static slab_status join_parts(slab_join_shape *self, slab_error *err)
{
    part_list list = {0};
    slab_status rc = SLAB_OK;
    for (size_t r = 0; r < self->series->run_count && rc == SLAB_OK; r++) {
        rc = add_run(self, &self->series->runs[r], &list, err);
    }
    if (list.items && !slab_arena_adopt(self->arena, list.items) && rc == SLAB_OK) {
        rc = slab_fail_memory(err);
    }
    self->var.parts = list.items;
    self->var.part_count = list.count;
    return rc;
}

/* Stores `count` of a copy's values as the joined variable has them. */
static void store_values(const slab_join_shape *self, const slab_var *from, const uint8_t *values,
                         size_t count, uint8_t *out)
{
    slab_dtype type = from->type, to = self->var.type;
    const slab_unpack *unpack = self->decoded ? from->decode : NULL;
    if (!self->decoded) {
        memcpy(out, values, count * type.size);
    } else if (!unpack) {
        slab_cast(out, to, values, type, count);
    } else {
        if (unpack->view != SLAB_KIND_NONE) type.kind = unpack->view;
        for (size_t i = 0; i < count; i++) {
            double decoded;
            slab_cast(&decoded, unpack->type, values + i * type.size, type, 1);
            slab_unpack_apply(unpack, &decoded, 1);
            slab_cast(out + i * to.size, to, &decoded, unpack->type, 1);
        }
    }
}

static bool is_in_memory(const slab_join_shape *self)
{
    if (slab_dtype_is_variable(self->var.type) || self->widened) return false;
    if (self->decoded && !slab_dtype_is_number(self->var.type)) return false;
    for (size_t r = 0; r < self->series->run_count; r++) {
        if (!slab_run_copy(&self->series->runs[r])->values) return false;
    }
    return true;
}

/* Makes one part of values that were read anyway. */
static slab_status join_values(slab_join_shape *self, slab_error *err)
{
    slab_var *var = &self->var;
    size_t outer = 1, inner = 1;
    for (int axis = 0; axis < var->rank; axis++) {
        if (axis != var->axis) *(axis < var->axis ? &outer : &inner) *= (size_t)var->shape[axis];
    }
    uint8_t *values = slab_arena_alloc(self->arena, (size_t)slab_var_count(var), var->type.size);
    if (!values) return slab_fail_memory(err);
    uint8_t *out = values;
    for (size_t row = 0; row < outer; row++) {
        for (size_t r = 0; r < self->series->run_count; r++) {
            const slab_join_run *run = &self->series->runs[r];
            const slab_join_input_var *copy = slab_run_copy(run);
            size_t first = (row * (size_t)run->track->length + (size_t)run->skip) * inner;
            size_t count = (size_t)run->length * inner;
            store_values(self, copy->var,
                         (const uint8_t *)copy->values + first * copy->var->type.size, count, out);
            out += count * var->type.size;
        }
    }
    return slab_var_inline(self->arena, var, self->model->var->parts[0].source, values, err);
}

static size_t place_of(const slab_join_sequence *series)
{
    return series->runs[0].track->member->place;
}

static void add_match(slab_join_state *plan, slab_join_input_var **copies, size_t count)
{
    if (count > 1 && slab_join_compares(plan, copies[0]->var)) {
        plan->matches[plan->match_count++] = (slab_join_match){copies, count};
    }
}

static slab_status assemble_joined(slab_join_state *plan, slab_join_var *column, slab_error *err)
{
    for (size_t i = 0; i < column->count; i++)
        column->copies[i]->member->current = column->copies[i];
    for (size_t s = 1; s < column->series_count; s++) {
        slab_join_sequence *series = column->series[s];
        if (place_of(series) >= place_of(column->series[0])) continue;
        column->series[s] = column->series[0];
        column->series[0] = series;
    }
    /* The series have been checked to have the same keys. */
    bool settled = !slab_join_compares(plan, column->copies[0]->var) ||
                   column->series[0]->runs[0].track->key == slab_run_copy(column->series[0]->runs);
    size_t count = settled ? 1 : column->series_count;
    slab_join_input_var **wholes = slab_arena_alloc(&plan->arena, count, sizeof(*wholes));
    if (!wholes) return slab_fail_memory(err);
    for (size_t s = 0; s < count; s++) {
        slab_join_shape self = {.plan = plan,
                                .series = column->series[s],
                                .arena = s ? &plan->arena : &plan->result->arena};
        SLAB_TRY(slab_join_shape_describe(&self, err));
        SLAB_TRY(is_in_memory(&self) ? join_values(&self, err) : join_parts(&self, err));
        slab_var *var = slab_arena_dup(&plan->arena, &self.var, sizeof(*var));
        if (!var || !(wholes[s] = slab_arena_alloc(&plan->arena, 1, sizeof(**wholes)))) {
            return slab_fail_memory(err);
        }
        *wholes[s] = (slab_join_input_var){.member = self.model->member,
                                           .var = var,
                                           .series = column->series[s],
                                           .axis = self.model->axis,
                                           .timed = self.model->timed,
                                           .frame = self.model->frame};
    }
    column->model = wholes[0];
    add_match(plan, wholes, count);
    return slab_manifest_add_var(plan->result, wholes[0]->var, err);
}

static slab_status assemble_shared(slab_join_state *plan, slab_join_var *column, slab_error *err)
{
    const slab_join_input_var *first = column->model = column->copies[0], *read = NULL;
    for (size_t i = 0; i < column->count && !read; i++) {
        const slab_join_input_var *copy = column->copies[i];
        bool same = copy == first || (first->digested && copy->digested &&
                                      slab_hash_equal(first->digest, copy->digest));
        if (copy->values && same) read = copy;
    }
    slab_var var = *first->var;
    if (read && !slab_dtype_is_variable(var.type)) {
        slab_arena *arena = &plan->result->arena;
        void *values =
            slab_arena_dup(arena, read->values, (size_t)slab_var_count(&var) * var.type.size);
        if (!values) return slab_fail_memory(err);
        SLAB_TRY(slab_var_inline(arena, &var, var.parts[0].source, values, err));
    }
    add_match(plan, column->copies, column->count);
    return slab_manifest_add_var(plan->result, &var, err);
}

slab_status slab_join_assemble(slab_join_state *plan, slab_join_var *column, slab_error *err)
{
    return column->joined ? assemble_joined(plan, column, err) : assemble_shared(plan, column, err);
}
