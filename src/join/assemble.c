/* Building the result's variables from the parts of the input variables. */
#include "join/shape.h"

#include "base/checked.h"
#include "base/mem.h"
#include "cf/promote.h"
#include "join/detach.h"
#include "join/gaps.h"
#include "manifest/attrs.h"
#include "manifest/inline.h"
#include "manifest/part_list.h"

static slab_status adapt_part(const slab_join_shape *self, const slab_join_input_var *input_var,
                              slab_recent_layouts *layouts, slab_part *part, slab_error *err)
{
    if (self->decoded) SLAB_TRY(slab_join_decode_part(input_var, part, err));
    self->state->result_needs_arena |= input_var->replaced;
    if (self->widened && (part->layout->fill || part->layout->pad)) {
        slab_layout *padded = slab_arena_dup(self->arena, part->layout, sizeof *padded);
        if (!padded) return slab_fail_memory(err);
        padded->pad = "";
        part->layout = padded;
    }
    if (self->arena != &self->state->result->arena) return SLAB_OK;
    return slab_part_detach(self->state, input_var->input, layouts, part, err);
}

static slab_status add_runs(slab_join_shape *self, slab_part_list *list, slab_error *err)
{
    slab_recent_layouts layouts = {0};
    slab_placement where;
    int along = self->var.row_axis;
    slab_placement_whole(&self->var, &where);
    for (size_t r = 0; r < self->sequence->run_count; r++) {
        const slab_join_run *run = &self->sequence->runs[r];
        const slab_join_input_var *input_var = slab_join_run_var(run);
        int added = self->var.rank - input_var->var->rank;
        for (int axis = 0; axis < input_var->var->rank; axis++) {
            int to = axis + added;
            where.axes[axis] = (slab_part_axis){to, to == along ? run->skip : 0, 1, NULL};
            where.size[to] = input_var->var->shape[axis];
        }
        where.size[along] = run->length;
        where.start[along] = run->at;
        size_t first = list->count;
        SLAB_TRY(slab_part_list_add(list, input_var->var, &where, err));
        for (size_t i = first; i < list->count; i++) {
            slab_part *part = &list->items[i];
            SLAB_TRY(adapt_part(self, input_var, &layouts, part, err));
            if (self->widened)
                ((int64_t *)part->size)[where.rank - 1] = self->var.shape[where.rank - 1];
        }
    }
    const slab_join_input_var *model = slab_join_run_var(self->sequence->runs);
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

/* Stores `count` of an input variable's values as the joined variable has them. */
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
    if (slab_dtype_is_variable(self->var.type) || self->widened || self->var.fill) return false;
    if (self->decoded && !slab_dtype_is_number(self->var.type)) return false;
    for (size_t r = 0; r < self->sequence->run_count; r++) {
        const slab_join_input_var *own = slab_join_run_var(&self->sequence->runs[r]);
        if (!own->values || (own->role == SLAB_ROLE_STACKED && own->segment->length != 1))
            return false;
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
        for (size_t r = 0; r < self->sequence->run_count; r++) {
            const slab_join_run *run = &self->sequence->runs[r];
            const slab_join_input_var *input_var = slab_join_run_var(run);
            size_t first = (row * (size_t)run->segment->length + (size_t)run->skip) * inner;
            size_t count = (size_t)run->length * inner;
            store_values(self, input_var->var,
                         (const uint8_t *)input_var->values + first * input_var->var->type.size,
                         count, out);
            out += count * var->type.size;
        }
    }
    return slab_var_inline(self->arena, var, self->model->var->parts[0].source, values, err);
}

static size_t position_of(const slab_join_sequence *sequence)
{
    return sequence->runs[0].segment->input->place;
}

static void add_match(slab_join_state *state, slab_join_input_var **input_vars, size_t count)
{
    /* A variable that cannot be read gives no value that could be wrong. */
    if (count > 1 && slab_join_compares(state, input_vars[0]->var) &&
        !input_vars[0]->var->parts->layout->unreadable) {
        state->matches[state->match_count++] = (slab_join_match){input_vars, count};
    }
}

static slab_status assemble_joined(slab_join_state *state, slab_join_var *target, slab_error *err)
{
    for (size_t i = 0; i < target->count; i++) target->vars[i]->input->current = target->vars[i];
    for (size_t s = 1; s < target->sequence_count; s++) {
        slab_join_sequence *sequence = target->sequences[s];
        if (!sequence->segments || position_of(sequence) >= position_of(target->sequences[0]))
            continue;
        target->sequences[s] = target->sequences[0];
        target->sequences[0] = sequence;
    }
    /* The sequences have been checked to have the same keys. */
    bool settled =
        !slab_join_compares(state, target->vars[0]->var) ||
        target->sequences[0]->runs[0].segment->key == slab_join_run_var(target->sequences[0]->runs);
    size_t count = settled ? 1 : target->sequence_count;
    slab_join_input_var **wholes = slab_arena_alloc(&state->arena, count, sizeof *wholes);
    if (!wholes) return slab_fail_memory(err);
    for (size_t s = 0; s < count; s++) {
        slab_join_shape self = {.state = state,
                                .sequence = target->sequences[s],
                                .arena = s ? &state->arena : &state->result->arena};
        SLAB_TRY(slab_join_shape_describe(&self, err));
        SLAB_TRY(is_in_memory(&self) ? join_values(&self, err) : join_parts(&self, err));
        state->result_needs_arena |= self.model->replaced && !self.model->values;
        if (s == 0) SLAB_TRY(slab_join_var_attrs(state, target, &self.var.attrs, err));
        slab_var *var = slab_arena_dup(&state->arena, &self.var, sizeof *var);
        if (!var || !(wholes[s] = slab_arena_alloc(&state->arena, 1, sizeof **wholes)))
            return slab_fail_memory(err);
        *wholes[s] = (slab_join_input_var){.input = self.model->input,
                                           .var = var,
                                           .sequence = target->sequences[s],
                                           .axis = self.model->axis,
                                           .timed = self.model->timed,
                                           .frame = self.model->frame};
    }
    target->model = wholes[0];
    add_match(state, wholes, count);
    return slab_manifest_add_var(state->result, wholes[0]->var, err);
}

static slab_status assemble_shared(slab_join_state *state, slab_join_var *target, slab_error *err)
{
    bool gaps = false;
    for (size_t i = 0; i < target->count; i++) gaps |= target->vars[i]->var->fill != NULL;
    if (gaps && target->count > 1 && !target->settled && state->options.align >= SLAB_ALIGN_OUTER &&
        slab_join_compares(state, target->vars[0]->var))
        SLAB_TRY(slab_join_fill_gaps(state, target, err));
    const slab_join_input_var *first = target->model = target->vars[0], *read = NULL;
    state->result_needs_arena |= first->replaced;
    for (size_t i = 0; i < target->count && !read; i++) {
        const slab_join_input_var *input_var = target->vars[i];
        bool same = input_var == first || (first->digested && input_var->digested &&
                                           slab_hash_equal(first->digest, input_var->digest));
        if (input_var->values && same) read = input_var;
    }
    slab_var var = *first->var;
    if (read && !slab_dtype_is_variable(var.type)) {
        slab_arena *arena = &state->result->arena;
        void *values =
            slab_arena_dup(arena, read->values, (size_t)slab_var_count(&var) * var.type.size);
        if (!values) return slab_fail_memory(err);
        SLAB_TRY(slab_var_inline(arena, &var, var.parts[0].source, values, err));
    }
    if (!target->settled) add_match(state, target->vars, target->count);
    SLAB_TRY(slab_join_var_attrs(state, target, &var.attrs, err));
    return slab_manifest_add_var(state->result, &var, err);
}

slab_status slab_join_assemble(slab_join_state *state, slab_join_var *target, slab_error *err)
{
    return target->joined ? assemble_joined(state, target, err)
                          : assemble_shared(state, target, err);
}
