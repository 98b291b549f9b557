/* Rebasing times that are too many to read: each part converts its integers as it is read. */
#include "join/time_group.h"

#include "base/checked.h"

#include <math.h>

/* What a part does to its integers already, if that is at most to mask them and to rebase them. */
static bool start_conversion(const slab_var *var, const slab_part *part, slab_unpack *out)
{
    const slab_unpack *given = part->unpack ? part->unpack : var->decode;
    *out = given ? *given : (slab_unpack){0};
    if (part->unpack && var->decode) return false;
    if (part->layout->type.kind == SLAB_KIND_FLOAT) return false;
    if (out->mask_count == 1 && out->masks[0] == (double)INT64_MIN) out->mask_count = 0;
    if (!out->rebased) {
        out->multiply = 1;
        out->add = 0;
    }
    if (!out->scaled && !out->shifted) return true;
    bool whole = out->type.size == 8 && out->scale == trunc(out->scale) &&
                 out->offset == trunc(out->offset) && fabs(out->scale) + fabs(out->offset) < 0x1p53;
    if (whole && out->scaled) out->multiply = (int64_t)out->scale;
    if (whole) out->add = (int64_t)out->offset;
    return whole;
}

/* Integers are exact in a double while they count milliseconds, and in 64 bits while they count
 * microseconds, for any date within 285,000 years. */
static bool finish_conversion(const slab_join_input_var *input_var,
                              const slab_join_input_var *reference, const slab_time_form *form,
                              slab_unpack *unpack)
{
    int64_t factor = input_var->frame.unit / form->unit, multiply, add;
    slab_instant shift = (input_var->frame.epoch - reference->frame.epoch) / form->unit;
    bool real = form->type.kind == SLAB_KIND_FLOAT;
    if (!slab_mul(unpack->multiply, factor, &multiply) ||
        !slab_add((slab_instant)unpack->add * factor, shift, &add))
        return false;
    bool safe =
        real ? form->unit >= 1000 * SLAB_MICROSECOND
             : form->unit >= SLAB_MICROSECOND || multiply == 1 || !slab_dtype_is_number(form->type);
    /* The least integer is a missing time even where no attribute says so. */
    if (real && input_var->var->type.size == 8) {
        if (unpack->mask_count == SLAB_MAX_MASKS) return false;
        unpack->masks[unpack->mask_count++] = (double)INT64_MIN;
    }
    unpack->type = form->type;
    unpack->scaled = unpack->shifted = real;
    unpack->scale = real ? (double)multiply : 0;
    unpack->offset = real ? (double)add : 0;
    unpack->rebased = !real;
    unpack->multiply = real ? 0 : multiply;
    unpack->add = real ? 0 : add;
    return safe;
}

static slab_status choose_conversion(const slab_join_time_group *group, slab_time_form *form,
                                     slab_error *err)
{
    const slab_join_input_var *reference = group->vars[0];
    bool numbers = slab_dtype_is_number(reference->var->type);
    *form = (slab_time_form){.unit = reference->frame.unit,
                             .type = numbers ? SLAB_DTYPE(INT, 8) : reference->var->type};
    for (size_t i = 0; i < group->count; i++) {
        const slab_join_input_var *input_var = group->vars[i];
        for (size_t p = 0; p < input_var->var->part_count; p++) {
            slab_unpack unpack;
            if (!start_conversion(input_var->var, &input_var->var->parts[p], &unpack) ||
                (unpack.mask_count && !numbers))
                return slab_join_times_refuse(
                    group, input_var,
                    "it is past the limit of 4194304 values, and not of plain integers; "
                    "leave it out with drop_variables",
                    err);
            if (unpack.mask_count) form->type = SLAB_DTYPE(FLOAT, 8);
            form->gaps |= input_var->var->decode != NULL;
        }
    }
    /* At worst nanoseconds divide them all. */
    for (size_t i = 0; i < group->count;) {
        const slab_time_frame *frame = &group->vars[i++]->frame;
        if (frame->unit % form->unit || (frame->epoch - reference->frame.epoch) % form->unit) {
            slab_time_form_refine(form);
            i = 0;
        }
    }
    return SLAB_OK;
}

slab_status slab_join_times_convert(slab_join_state *state, const slab_join_time_group *group,
                                    slab_error *err)
{
    slab_time_form form;
    SLAB_TRY(choose_conversion(group, &form, err));
    slab_var *vars = NULL;
    SLAB_TRY(slab_join_times_reencode(state, group, &form, &vars, err));
    for (size_t i = 0; i < group->count; i++) {
        const slab_join_input_var *input_var = group->vars[i];
        size_t count = input_var->var->part_count;
        slab_part *parts = slab_arena_alloc(&state->result->arena, count, sizeof *parts);
        slab_unpack *unpacks = slab_arena_alloc(&state->result->arena, count, sizeof *unpacks);
        if (!parts || !unpacks) return slab_fail_memory(err);
        for (size_t p = 0; p < count; p++) {
            parts[p] = input_var->var->parts[p];
            if (!start_conversion(input_var->var, &parts[p], &unpacks[p]) ||
                !finish_conversion(input_var, group->vars[0], &form, &unpacks[p]))
                return slab_join_times_refuse(group, input_var, "their common unit is too fine",
                                              err);
            parts[p].unpack = &unpacks[p];
        }
        vars[i].parts = parts;
    }
    slab_join_times_replace(group, &form, vars);
    return SLAB_OK;
}
