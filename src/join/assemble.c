/* Building the result's variables from the parts of the copies. */
#include "join/shape.h"

#include "base/checked.h"
#include "base/mem.h"
#include "cf/promote.h"
#include "join/detach.h"
#include "manifest/attrs.h"
#include "manifest/inline.h"
#include "manifest/part_list.h"

static slab_status refuse_parts(const slab_join_shape *self, const slab_join_input_var *copy,
                                const char *why, slab_error *err)
{
    return slab_fail(err, SLAB_ERR_COMBINE,
                     "variable '%s' of %s cannot be joined along '%s': %s; join the original files",
                     copy->var->name, slab_join_source_of(copy), self->plan->options.dim, why);
}

static slab_status adapt_part(const slab_join_shape *self, const slab_join_input_var *copy,
                              slab_recent_layouts *layouts, slab_part *part, slab_error *err)
{
    if (self->decoded && copy->var->decode) {
        if (part->unpack || !slab_dtype_equal(part->layout->type, copy->var->type))
            return refuse_parts(self, copy, "an earlier join has decoded it in part", err);
        part->unpack = copy->var->decode;
    }
    if (self->widened && (part->layout->fill || part->layout->pad)) {
        slab_layout *padded = slab_arena_dup(self->arena, part->layout, sizeof *padded);
        if (!padded) return slab_fail_memory(err);
        padded->pad = "";
        part->layout = padded;
    }
    if (self->arena != &self->plan->result->arena) return SLAB_OK;
    return slab_part_detach(self->plan, copy->member, layouts, part, err);
}

static slab_status add_runs(slab_join_shape *self, slab_part_list *list, slab_error *err)
{
    slab_recent_layouts layouts = {0};
    slab_placement where;
    int along = self->var.row_axis;
    slab_placement_whole(&self->var, &where);
    for (size_t r = 0; r < self->series->run_count; r++) {
        const slab_join_run *run = &self->series->runs[r];
        const slab_join_input_var *copy = slab_run_copy(run);
        int added = self->var.rank - copy->var->rank;
        for (int axis = 0; axis < copy->var->rank; axis++) {
            int to = axis + added;
            where.axes[axis] = (slab_part_axis){to, to == along ? run->skip : 0, 1, NULL};
            where.size[to] = copy->var->shape[axis];
        }
        where.size[along] = run->length;
        size_t first = list->count;
        SLAB_TRY(slab_part_list_add(list, copy->var, &where, err));
        for (size_t i = first; i < list->count; i++) {
            slab_part *part = &list->items[i];
            SLAB_TRY(adapt_part(self, copy, &layouts, part, err));
            if (self->widened)
                ((int64_t *)part->size)[where.rank - 1] = self->var.shape[where.rank - 1];
        }
        where.start[along] += run->length;
    }
    const slab_join_input_var *model = slab_run_copy(self->series->runs);
    slab_part empty = *model->var->parts;
    if (list->count == 0) SLAB_TRY(adapt_part(self, model, &layouts, &empty, err));
    return slab_part_list_finish(list, &empty, &self->var, err);
}

static slab_status join_parts(slab_join_shape *self, slab_error *err)
{
    slab_part_list list = {.arena = self->arena};
    slab_status rc = add_runs(self, &list, err);
    slab_part_list_release(&list);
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
        if (axis != var->row_axis)
            *(axis < var->row_axis ? &outer : &inner) *= (size_t)var->shape[axis];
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
