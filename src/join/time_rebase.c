/* Finding the times whose units differ between sources, and counting them in one. */
#include "join/time_group.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/parallel.h"
#include "cf/promote.h"
#include "manifest/attrs.h"
#include "manifest/inline.h"

/* A group is small if it has no more values than this, or than this for each joined step. */
#define SMALL_VALUES ((int64_t)1 << 22)
#define SMALL_VALUES_PER_STEP 4

static bool same_frame(const slab_time_frame *a, const slab_time_frame *b)
{
    return a->unit == b->unit && a->epoch == b->epoch &&
           slab_calendar_equal(a->calendar, b->calendar);
}

static bool is_timed(const slab_join_var *target)
{
    for (size_t i = 0; i < target->count; i++) {
        if (!target->vars[i]->timed) return false;
    }
    return true;
}

static bool follows_parent(const slab_join_var *target)
{
    if (!target->parent || !is_timed(target) || !is_timed(target->parent)) return false;
    const slab_time_frame *own = &target->vars[0]->frame;
    const slab_time_frame *parent = &target->parent->vars[0]->frame;
    return own->dated == parent->dated && (slab_calendar_equal(own->calendar, parent->calendar) ||
                                           (slab_calendar_is_gregorian(own->calendar) &&
                                            slab_calendar_is_gregorian(parent->calendar)));
}

static bool needs_rebasing(const slab_join_state *state, const slab_join_var *head,
                           const slab_join_var *target)
{
    const slab_join_input_var *first = target->vars[0], *reference = head->vars[0];
    if (first->input != reference->input && !same_frame(&first->frame, &reference->frame))
        return true;
    bool unlike = false, long_integers = false;
    bool meet = target->joined || state->options.align >= SLAB_ALIGN_OUTER;
    for (size_t i = 0; i < target->count && meet; i++) {
        const slab_join_input_var *input_var = target->vars[i];
        if (!same_frame(&input_var->frame, &first->frame)) return true;
        unlike |= !slab_stored_alike(input_var->var, first->var);
        long_integers |=
            input_var->var->type.kind != SLAB_KIND_FLOAT && input_var->var->type.size == 8;
    }
    /* Promotion would make floats of these, whatever their values. */
    return unlike && long_integers;
}

/* The target after `target` in the group of `head`. */
static const slab_join_var *next_of(const slab_join_var *head, const slab_join_var *target)
{
    target = target == head ? head->first_child : target->next_child;
    while (target && !follows_parent(target)) target = target->next_child;
    return target;
}

/* Leaves `group` empty if there is nothing to do. */
static slab_status gather_group(slab_join_state *state, const slab_join_var *head,
                                slab_join_time_group *group, slab_error *err)
{
    size_t count = 0;
    bool needed = false;
    for (const slab_join_var *target = head; target; target = next_of(head, target)) {
        needed = needed || needs_rebasing(state, head, target);
        count += target->count;
    }
    if (!needed) return SLAB_OK;
    for (const slab_join_var *child = head->first_child; child; child = child->next_child) {
        if (!child->joined || !is_timed(child) || follows_parent(child) ||
            child->vars[0]->frame.dated)
            continue;
        return slab_fail(err, SLAB_ERR_COMBINE,
                         "'%s' has another epoch in some source than in %s, and the units of its "
                         "bounds '%s' name none; leave those out with drop_variables",
                         head->name, slab_join_source_of(head->vars[0]), child->name);
    }
    group->vars = slab_arena_alloc(&state->arena, count, sizeof *group->vars);
    if (!group->vars) return slab_fail_memory(err);
    bool narrow = true;
    for (const slab_join_var *target = head; target; target = next_of(head, target)) {
        SLAB_TRY(slab_join_check_units(target, err));
        for (size_t i = 0; i < target->count; i++) {
            slab_join_input_var *input_var = group->vars[group->count++] = target->vars[i];
            int64_t values = slab_var_count(input_var->var);
            if (input_var->var->undecodable)
                return slab_join_times_refuse(group, input_var, input_var->var->undecodable, err);
            narrow &= values / SMALL_VALUES_PER_STEP <=
                      (input_var->segment ? input_var->segment->length : 1);
            group->value_count = SLAB_MIN(group->value_count + values, SLAB_MAX_BYTES);
        }
    }
    group->small = narrow || group->value_count <= SMALL_VALUES;
    for (size_t i = 0; i < count && group->small; i++) group->vars[i]->wanted = true;
    return SLAB_OK;
}

slab_status slab_join_times_refuse(const slab_join_time_group *group,
                                   const slab_join_input_var *input_var, const char *why,
                                   slab_error *err)
{
    const slab_join_input_var *first = group->vars[0];
    for (size_t i = 1; i < group->count && input_var == first; i++) {
        if (!same_frame(&group->vars[i]->frame, &first->frame)) input_var = group->vars[i];
    }
    return slab_fail(
        err, SLAB_ERR_COMBINE,
        "the times of variable '%s' in %s cannot be put exactly beside those in %s: %s",
        input_var->var->name, slab_join_source_of(input_var), slab_join_source_of(first), why);
}

bool slab_time_form_refine(slab_time_form *form)
{
    for (int i = 0; i < SLAB_TIME_UNIT_COUNT; i++) {
        if (slab_time_units[i].length >= form->unit) continue;
        form->unit = slab_time_units[i].length;
        if (!slab_dtype_is_number(form->type)) {
            memset(form->type.unit, 0, sizeof form->type.unit);
            memcpy(form->type.unit, slab_time_units[i].numpy, strlen(slab_time_units[i].numpy));
        }
        return true;
    }
    return false;
}

/* The units of `reference`, counted in `unit`. */
static const char *units_text(slab_arena *arena, const slab_join_input_var *reference, int64_t unit)
{
    const char *units = slab_attrs_text(reference->var->attrs, "units");
    if (!units && reference->parent)
        units = slab_attrs_text(reference->parent->var->attrs, "units");
    if (!units) units = "";
    if (unit == reference->frame.unit) return units;
    int i = 0;
    while (slab_time_units[i].length != unit) i++;
    units += strspn(units, " \t\r\n");
    units += strcspn(units, " \t\r\n");
    return slab_arena_sprintf(arena, "%s%s", slab_time_units[i].name, units);
}

static slab_status reencode_attrs(slab_join_state *state, const slab_join_time_group *group,
                                  const slab_join_input_var *input_var, const slab_time_form *form,
                                  slab_attrs *out, slab_error *err)
{
    static const int64_t not_a_time = INT64_MIN;
    slab_arena *arena = &state->result->arena;
    const slab_join_input_var *reference = group->vars[0];
    SLAB_TRY(slab_attrs_decoded(arena, input_var->var, true, out, err));
    if (!slab_dtype_is_number(form->type)) return SLAB_OK;
    if (input_var == reference || slab_attrs_find(*out, "units")) {
        const char *units = units_text(arena, reference, form->unit);
        if (!units) return slab_fail_memory(err);
        SLAB_TRY(slab_attrs_set(arena, out, slab_attr_of_text("units", units), err));
    }
    if (input_var->frame.calendar.kind != reference->frame.calendar.kind &&
        slab_attrs_find(*out, "calendar")) {
        const char *name = slab_calendar_name(reference->frame.calendar);
        SLAB_TRY(slab_attrs_set(arena, out, slab_attr_of_text("calendar", name), err));
    }
    if (!form->gaps || form->type.kind == SLAB_KIND_FLOAT) return SLAB_OK;
    slab_attr fill = {.name = "_FillValue",
                      .kind = SLAB_ATTR_VALUES,
                      .dtype = form->type,
                      .count = 1,
                      .data = &not_a_time};
    return slab_attrs_set(arena, out, fill, err);
}

slab_status slab_join_times_reencode(slab_join_state *state, const slab_join_time_group *group,
                                     const slab_time_form *form, slab_var **out, slab_error *err)
{
    slab_var *vars = *out = slab_arena_alloc(&state->arena, group->count, sizeof *vars);
    if (!vars) return slab_fail_memory(err);
    for (size_t i = 0; i < group->count; i++) {
        const slab_join_input_var *input_var = group->vars[i];
        vars[i] = *input_var->var;
        vars[i].type = form->type;
        vars[i].decode = NULL;
        if (i > 0 && group->vars[i - 1]->target == input_var->target) {
            vars[i].attrs = vars[i - 1].attrs;
        } else {
            SLAB_TRY(reencode_attrs(state, group, input_var, form, &vars[i].attrs, err));
        }
    }
    return SLAB_OK;
}

void slab_join_times_replace(const slab_join_time_group *group, const slab_time_form *form,
                             const slab_var *vars)
{
    slab_time_frame frame = group->vars[0]->frame;
    frame.unit = form->unit;
    for (size_t i = 0; i < group->count; i++) {
        slab_join_input_var *input_var = group->vars[i];
        if (!group->small) {
            slab_free(input_var->values);
            input_var->values = NULL;
        }
        input_var->var = &vars[i];
        input_var->replaced = true;
        input_var->frame = frame;
        input_var->digested = false;
    }
}

slab_status slab_join_rebase_times(slab_join_state *state, slab_error *err)
{
    slab_join_time_group *groups =
        slab_arena_alloc(&state->arena, state->target_count, sizeof *groups);
    if (!groups) return slab_fail_memory(err);
    size_t count = 0;
    for (size_t c = 0; c < state->target_count; c++) {
        const slab_join_var *target = state->targets[c];
        if (!is_timed(target) || follows_parent(target)) continue;
        slab_join_time_group *group = &groups[count];
        SLAB_TRY(gather_group(state, target, group, err));
        count += group->count > 0;
    }
    SLAB_TRY(slab_join_fetch_all(state, err));
    for (size_t f = 0; f < count; f++)
        SLAB_TRY(groups[f].small ? slab_join_times_rewrite(state, &groups[f], err)
                                 : slab_join_times_convert(state, &groups[f], err));
    return SLAB_OK;
}
