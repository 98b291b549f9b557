/* Finding the times whose units differ between sources, and restating them in one. */
#include "join/time_group.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/parallel.h"
#include "cf/promote.h"
#include "manifest/attrs.h"
#include "manifest/inline.h"

/* A family is small if it has no more values than this, or than this for each joined step. */
#define SMALL_VALUES ((int64_t)1 << 22)
#define SMALL_VALUES_PER_STEP 4

static bool same_frame(const slab_time_frame *a, const slab_time_frame *b)
{
    return a->unit == b->unit && a->epoch == b->epoch &&
           slab_calendar_equal(a->calendar, b->calendar);
}

static bool is_timed(const slab_join_var *column)
{
    for (size_t i = 0; i < column->count; i++) {
        if (!column->copies[i]->timed) return false;
    }
    return true;
}

static bool follows_parent(const slab_join_var *column)
{
    if (!column->parent || !is_timed(column) || !is_timed(column->parent)) return false;
    const slab_time_frame *own = &column->copies[0]->frame;
    const slab_time_frame *parent = &column->parent->copies[0]->frame;
    return own->dated == parent->dated && (slab_calendar_equal(own->calendar, parent->calendar) ||
                                           (slab_calendar_is_gregorian(own->calendar) &&
                                            slab_calendar_is_gregorian(parent->calendar)));
}

static bool needs_rebasing(const slab_join_var *head, const slab_join_var *column)
{
    const slab_join_input_var *first = column->copies[0], *leader = head->copies[0];
    if (first->member != leader->member && !same_frame(&first->frame, &leader->frame)) return true;
    bool unlike = false, long_integers = false;
    for (size_t i = 0; i < column->count && column->joined; i++) {
        const slab_join_input_var *copy = column->copies[i];
        if (!same_frame(&copy->frame, &first->frame)) return true;
        unlike |= !slab_stored_alike(copy->var, first->var);
        long_integers |= copy->var->type.kind != SLAB_KIND_FLOAT && copy->var->type.size == 8;
    }
    /* Promotion would make floats of these, whatever their values. */
    return unlike && long_integers;
}

/* The column after `column` in the family of `head`. */
static const slab_join_var *next_of(const slab_join_var *head, const slab_join_var *column)
{
    column = column == head ? head->first_child : column->next_child;
    while (column && !follows_parent(column)) column = column->next_child;
    return column;
}

/* Leaves `family` empty if there is nothing to do. */
static slab_status gather_family(slab_join_state *plan, const slab_join_var *head,
                                 slab_join_time_group *family, slab_error *err)
{
    size_t count = 0;
    bool needed = false;
    for (const slab_join_var *column = head; column; column = next_of(head, column)) {
        needed = needed || needs_rebasing(head, column);
        count += column->count;
    }
    if (!needed) return SLAB_OK;
    family->copies = slab_arena_alloc(&plan->arena, count, sizeof(*family->copies));
    if (!family->copies) return slab_fail_memory(err);
    bool narrow = true;
    for (const slab_join_var *column = head; column; column = next_of(head, column)) {
        SLAB_TRY(slab_join_check_units(column, err));
        for (size_t i = 0; i < column->count; i++) {
            slab_join_input_var *copy = family->copies[family->count++] = column->copies[i];
            int64_t values = slab_var_count(copy->var);
            if (copy->var->undecodable) {
                return slab_join_times_refuse(family, copy, copy->var->undecodable, err);
            }
            narrow &= values / SMALL_VALUES_PER_STEP <= (copy->track ? copy->track->length : 1);
            family->value_count = SLAB_MIN(family->value_count + values, SLAB_MAX_BYTES);
        }
    }
    family->small = narrow || family->value_count <= SMALL_VALUES;
    for (size_t i = 0; i < count && family->small; i++) family->copies[i]->wanted = true;
    return SLAB_OK;
}

slab_status slab_join_times_refuse(const slab_join_time_group *family,
                                   const slab_join_input_var *copy, const char *why,
                                   slab_error *err)
{
    const slab_join_input_var *first = family->copies[0];
    for (size_t i = 1; i < family->count && copy == first; i++) {
        if (!same_frame(&family->copies[i]->frame, &first->frame)) copy = family->copies[i];
    }
    return slab_fail(
        err, SLAB_ERR_COMBINE,
        "the times of variable '%s' in %s cannot be put exactly beside those in %s: %s",
        copy->var->name, slab_join_source_of(copy), slab_join_source_of(first), why);
}

bool slab_time_form_refine(slab_time_form *form)
{
    for (int i = 0; i < SLAB_TIME_UNIT_COUNT; i++) {
        if (slab_time_units[i].length >= form->unit) continue;
        form->unit = slab_time_units[i].length;
        if (!slab_dtype_is_number(form->type)) {
            memset(form->type.unit, 0, sizeof(form->type.unit));
            memcpy(form->type.unit, slab_time_units[i].numpy, strlen(slab_time_units[i].numpy));
        }
        return true;
    }
    return false;
}

static slab_attr text_attr(const char *name, const char *text)
{
    return (slab_attr){.name = name, .kind = SLAB_ATTR_TEXT, .count = strlen(text), .data = text};
}

/* The units of `leader`, counted in `unit`. */
static const char *units_text(slab_arena *arena, const slab_join_input_var *leader, int64_t unit)
{
    const char *units = slab_attrs_text(leader->var->attrs, "units");
    if (!units && leader->parent) units = slab_attrs_text(leader->parent->var->attrs, "units");
    if (!units) units = "";
    if (unit == leader->frame.unit) return units;
    int i = 0;
    while (slab_time_units[i].length != unit) i++;
    units += strspn(units, " \t\r\n");
    units += strcspn(units, " \t\r\n");
    return slab_arena_sprintf(arena, "%s%s", slab_time_units[i].name, units);
}

static slab_status restate_attrs(slab_join_state *plan, const slab_join_time_group *family,
                                 const slab_join_input_var *copy, const slab_time_form *form,
                                 slab_attrs *out, slab_error *err)
{
    static const int64_t not_a_time = INT64_MIN;
    slab_arena *arena = &plan->result->arena;
    const slab_join_input_var *leader = family->copies[0];
    SLAB_TRY(slab_attrs_decoded(arena, copy->var, true, out, err));
    if (!slab_dtype_is_number(form->type)) return SLAB_OK;
    if (copy == leader || slab_attrs_find(*out, "units")) {
        const char *units = units_text(arena, leader, form->unit);
        if (!units) return slab_fail_memory(err);
        SLAB_TRY(slab_attrs_set(arena, out, text_attr("units", units), err));
    }
    if (copy->frame.calendar.kind != leader->frame.calendar.kind &&
        slab_attrs_find(*out, "calendar")) {
        const char *name = slab_calendar_name(leader->frame.calendar);
        SLAB_TRY(slab_attrs_set(arena, out, text_attr("calendar", name), err));
    }
    if (!form->gaps || form->type.kind == SLAB_KIND_FLOAT) return SLAB_OK;
    slab_attr fill = {.name = "_FillValue",
                      .kind = SLAB_ATTR_VALUES,
                      .dtype = form->type,
                      .count = 1,
                      .data = &not_a_time};
    return slab_attrs_set(arena, out, fill, err);
}

slab_status slab_join_times_reencode(slab_join_state *plan, const slab_join_time_group *family,
                                     const slab_time_form *form, slab_var **out, slab_error *err)
{
    slab_var *vars = *out = slab_arena_alloc(&plan->arena, family->count, sizeof(*vars));
    if (!vars) return slab_fail_memory(err);
    for (size_t i = 0; i < family->count; i++) {
        const slab_join_input_var *copy = family->copies[i];
        vars[i] = *copy->var;
        vars[i].type = form->type;
        vars[i].decode = NULL;
        if (i > 0 && family->copies[i - 1]->column == copy->column) {
            vars[i].attrs = vars[i - 1].attrs;
        } else {
            SLAB_TRY(restate_attrs(plan, family, copy, form, &vars[i].attrs, err));
        }
    }
    return SLAB_OK;
}

void slab_join_times_replace(const slab_join_time_group *family, const slab_time_form *form,
                             const slab_var *vars)
{
    slab_time_frame frame = family->copies[0]->frame;
    frame.unit = form->unit;
    for (size_t i = 0; i < family->count; i++) {
        slab_join_input_var *copy = family->copies[i];
        if (!family->small) {
            slab_free(copy->values);
            copy->values = NULL;
        }
        copy->var = &vars[i];
        copy->frame = frame;
        copy->digested = false;
    }
}

static slab_status fetch(void *arg, size_t index, slab_error *err)
{
    slab_join_state *plan = arg;
    return slab_join_fetch(plan, &plan->members[index], err);
}

slab_status slab_join_rebase_times(slab_join_state *plan, slab_error *err)
{
    slab_join_time_group *families =
        slab_arena_alloc(&plan->arena, plan->column_count, sizeof(*families));
    if (!families) return slab_fail_memory(err);
    size_t count = 0;
    bool unread = false;
    for (size_t c = 0; c < plan->column_count; c++) {
        const slab_join_var *column = plan->columns[c];
        if (!is_timed(column) || follows_parent(column)) continue;
        slab_join_time_group *family = &families[count];
        SLAB_TRY(gather_family(plan, column, family, err));
        count += family->count > 0;
        for (size_t i = 0; i < family->count; i++) {
            unread |= family->small && !family->copies[i]->values;
        }
    }
    if (unread)
        SLAB_TRY(slab_parallel_bounded(plan->engine.pool, plan->member_count, plan->width, fetch,
                                       plan, err));
    for (size_t f = 0; f < count; f++) {
        SLAB_TRY(families[f].small ? slab_join_times_rewrite(plan, &families[f], err)
                                   : slab_join_times_convert(plan, &families[f], err));
    }
    return SLAB_OK;
}
