/* Rewriting times that have been read, in a form that holds every one of them exactly. */
#include "join/time_group.h"

#include "base/checked.h"
#include "base/mem.h"
#include "cf/promote.h"
#include "manifest/attrs.h"
#include "manifest/inline.h"

#include <math.h>

/* A group's values, input variable after input variable, as nanoseconds from the first input
 * variable's epoch. */
typedef struct elapsed {
    slab_instant *values; /* SLAB_NO_KEY where missing */
    size_t count;
    bool gaps;
    bool reals; /* some were stored as floats */
    bool plain; /* all were stored in one type, unscaled */
} elapsed;

static bool fits_int64(slab_instant value)
{
    return value > INT64_MIN && value <= INT64_MAX;
}

static slab_status measure(const slab_join_time_group *group, elapsed *out, slab_error *err)
{
    const slab_join_input_var *reference = group->vars[0];
    bool mixed = false;
    for (size_t c = 0; c < group->count; c++)
        mixed |= group->vars[c]->frame.calendar.kind != reference->frame.calendar.kind;
    out->plain = true;
    for (size_t c = 0; c < group->count; c++) {
        const slab_join_input_var *input_var = group->vars[c];
        size_t count = (size_t)slab_var_count(input_var->var);
        out->reals |= !slab_var_is_whole(input_var->var);
        out->plain &= slab_dtype_equal(input_var->var->type, reference->var->type);
        for (size_t i = 0; i < count; i++) {
            slab_number number = slab_number_at(input_var->var, input_var->values, i);
            slab_instant instant = 0;
            if (!number.missing && !slab_number_instant(number, &input_var->frame, &instant))
                return slab_join_times_refuse(
                    group, input_var,
                    "one is too large to be a time; if it is NetCDF's default "
                    "fill value, declare it as _FillValue",
                    err);
            if (!number.missing && mixed && instant < SLAB_GREGORIAN_START)
                return slab_join_times_refuse(
                    group, input_var,
                    "the calendars 'standard' and 'proleptic_gregorian' differ before 1582-10-15",
                    err);
            out->gaps |= number.missing;
            out->values[out->count++] =
                number.missing ? SLAB_NO_KEY : instant - reference->frame.epoch;
        }
    }
    return SLAB_OK;
}

/* Dates that NumPy cannot hold in nanoseconds are read by cftime, to the microsecond. */
static void round_for_cftime(const slab_time_frame *frame, elapsed *all)
{
    bool numpy = slab_calendar_is_gregorian(frame->calendar) && fits_int64(frame->epoch);
    for (size_t i = 0; i < all->count && numpy; i++) {
        slab_instant value = all->values[i];
        numpy = value == SLAB_NO_KEY || (fits_int64(value) && fits_int64(value + frame->epoch));
    }
    for (size_t i = 0; i < all->count && !numpy; i++) {
        slab_instant *value = &all->values[i];
        if (*value != SLAB_NO_KEY) *value = slab_instant_round(*value, SLAB_MICROSECOND);
    }
}

/* Stores one value, or returns false if the form cannot hold it. */
static bool encode(const slab_time_form *form, slab_instant value, void *out)
{
    if (form->type.kind == SLAB_KIND_FLOAT) {
        double real = NAN, unit = (double)form->unit;
        if (value != SLAB_NO_KEY) {
            real = (double)value / unit;
            /* Readers multiply in doubles, so that product must be exact too. */
            double product = real * unit;
            if ((slab_instant)product != value || fma(real, unit, -product) != 0) return false;
            if (form->type.size == sizeof(float) && (double)(float)real != real) return false;
        }
        slab_cast(out, form->type, &real, SLAB_DTYPE(FLOAT, 8), 1);
        return true;
    }
    slab_instant whole = value == SLAB_NO_KEY ? INT64_MIN : value / form->unit;
    if (value != SLAB_NO_KEY && (value % form->unit != 0 || !fits_int64(whole))) return false;
    if (form->type.size == sizeof(int32_t) && (whole < INT32_MIN || whole > INT32_MAX))
        return false;
    int64_t bits = (int64_t)whole;
    memcpy(out, &bits, form->type.size);
    return true;
}

static bool holds_all(const slab_time_form *form, const elapsed *all)
{
    int64_t unused;
    for (size_t i = 0; i < all->count; i++) {
        if (!encode(form, all->values[i], &unused)) return false;
    }
    return true;
}

/* The coarsest unit that will do, and for that the sources' own type if it will do. */
static bool choose_form(const slab_join_input_var *reference, const elapsed *all,
                        slab_time_form *form)
{
    slab_dtype own = reference->var->type;
    *form = (slab_time_form){.unit = reference->frame.unit, .type = own, .gaps = all->gaps};
    bool keeps = all->plain && own.size == 4 && own.kind != SLAB_KIND_UINT;
    do {
        if (!slab_dtype_is_number(own)) {
            if (holds_all(form, all)) return true;
            continue;
        }
        slab_dtype types[] = {own, SLAB_DTYPE(FLOAT, 8), SLAB_DTYPE(INT, 8)};
        bool tried[] = {keeps, all->reals || all->gaps, true};
        for (size_t i = 0; i < SLAB_COUNT(types); i++) {
            form->type = types[i];
            if (tried[i] && holds_all(form, all)) return true;
        }
    } while (slab_time_form_refine(form));
    return false;
}

static slab_status rewrite(slab_join_state *state, const slab_join_time_group *group, elapsed *all,
                           slab_error *err)
{
    const slab_join_input_var *reference = group->vars[0];
    slab_time_form form;
    SLAB_TRY(measure(group, all, err));
    if (all->reals) round_for_cftime(&reference->frame, all);
    if (!choose_form(reference, all, &form))
        return slab_join_times_refuse(group, reference,
                                      "64 bits do not span them in a fine enough unit", err);
    slab_var *vars = NULL;
    SLAB_TRY(slab_join_times_reencode(state, group, &form, &vars, err));
    const slab_instant *next = all->values;
    for (size_t c = 0; c < group->count; c++) {
        slab_join_input_var *input_var = group->vars[c];
        size_t count = (size_t)slab_var_count(input_var->var);
        uint8_t *values = slab_calloc(count, form.type.size);
        if (!values) return slab_fail_memory(err);
        slab_free(input_var->values);
        input_var->values = values;
        for (size_t i = 0; i < count; i++) encode(&form, *next++, values + i * form.type.size);
        const void *stored = slab_arena_dup(&state->arena, values, count * form.type.size);
        if (!stored) return slab_fail_memory(err);
        SLAB_TRY(
            slab_var_inline(&state->arena, &vars[c], input_var->var->parts[0].source, stored, err));
    }
    slab_join_times_replace(group, &form, vars);
    return SLAB_OK;
}

slab_status slab_join_times_rewrite(slab_join_state *state, const slab_join_time_group *group,
                                    slab_error *err)
{
    elapsed all = {.values = slab_calloc((size_t)group->value_count, sizeof(slab_instant))};
    slab_status rc = all.values ? rewrite(state, group, &all, err) : slab_fail_memory(err);
    slab_free(all.values);
    return rc;
}
