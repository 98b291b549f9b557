/* Times in "months since" or "years since" each source's own epoch. Those units have no fixed
 * length, but whole months between epochs can be added. */
#include "join/internal.h"

#include "manifest/attrs.h"
#include "manifest/inline.h"

#include <math.h>
#include <strings.h>

typedef struct months_frame {
    int per_unit;
    slab_date epoch;
    const char *units;
} months_frame;

static bool frame_of(const slab_join_input_var *own, months_frame *out)
{
    const char *units = slab_attrs_text(own->var->attrs, "units");
    if (!units && own->parent) units = slab_attrs_text(own->parent->var->attrs, "units");
    const char *since = units && !own->timed ? strcasestr(units, " since ") : NULL;
    if (!since || !slab_dtype_is_number(own->var->type) || own->var->undecodable) return false;
    *out = (months_frame){strncasecmp(units, "month", 5) == 0  ? 1
                          : strncasecmp(units, "year", 4) == 0 ? 12
                                                               : 0,
                          .units = units};
    since += strlen(" since ");
    return out->per_unit && slab_date_parse(since, strlen(since), &out->epoch);
}

static int64_t month_of(const months_frame *frame)
{
    return frame->epoch.year * 12 + frame->epoch.month;
}

/* The earliest frame, if the target's differ and by whole units alone. */
static bool find_base(const slab_join_var *target, months_frame *base)
{
    bool differ = false;
    if (!frame_of(target->vars[0], base)) return false;
    for (size_t i = 1; i < target->count; i++) {
        months_frame own;
        if (!frame_of(target->vars[i], &own) || own.per_unit != base->per_unit ||
            own.epoch.day != base->epoch.day || own.epoch.clock != base->epoch.clock ||
            own.epoch.zone != base->epoch.zone || (month_of(&own) - month_of(base)) % own.per_unit)
            return false;
        differ |= strcmp(own.units, base->units) != 0;
        if (month_of(&own) < month_of(base)) *base = own;
    }
    return differ;
}

static slab_status shift(slab_join_state *state, slab_join_input_var *own, const months_frame *base,
                         slab_error *err)
{
    slab_arena *arena = &state->arena;
    months_frame frame;
    if (!frame_of(own, &frame)) return SLAB_OK;
    size_t count = (size_t)slab_var_count(own->var);
    slab_var *var = slab_arena_dup(arena, own->var, sizeof *var);
    double *values = slab_arena_alloc(arena, count, sizeof *values);
    const char *units = slab_arena_strdup(arena, base->units);
    if (!var || !values || !units) return slab_fail_memory(err);
    int64_t ahead = (month_of(&frame) - month_of(base)) / base->per_unit;
    for (size_t i = 0; i < count; i++) {
        slab_number number = slab_number_at(own->var, own->values, i);
        values[i] = number.missing ? NAN : number.real + (double)ahead;
    }
    SLAB_TRY(slab_attrs_decoded(arena, own->var, true, &var->attrs, err));
    if (slab_attrs_find(var->attrs, "units"))
        SLAB_TRY(slab_attrs_set(arena, &var->attrs, slab_attr_of_text("units", units), err));
    var->type = SLAB_DTYPE(FLOAT, 8);
    var->decode = NULL;
    SLAB_TRY(slab_var_inline(arena, var, var->parts->source, values, err));
    slab_join_replace(own, var);
    own->digested = false;
    state->result_needs_arena = true;
    return SLAB_OK;
}

slab_status slab_join_rebase_months(slab_join_state *state, slab_error *err)
{
    /* Bounds go first, while their parents still have the units that they share. */
    for (int bounds = 1; bounds >= 0; bounds--) {
        for (size_t c = 0; c < state->target_count; c++) {
            const slab_join_var *target = state->targets[c];
            months_frame base;
            if ((target->parent != NULL) != bounds || !find_base(target, &base)) continue;
            months_frame of_parent;
            if (bounds && find_base(target->parent, &of_parent) &&
                !slab_attrs_find(target->vars[0]->var->attrs, "units"))
                base = of_parent;
            for (size_t i = 0; i < target->count; i++) target->vars[i]->wanted = true;
            SLAB_TRY(slab_join_fetch_all(state, err));
            for (size_t i = 0; i < target->count; i++)
                SLAB_TRY(shift(state, target->vars[i], &base, err));
            for (size_t i = 0; i < target->count; i++) target->vars[i]->wanted = true;
            SLAB_TRY(slab_join_fetch_all(state, err));
        }
    }
    return SLAB_OK;
}
