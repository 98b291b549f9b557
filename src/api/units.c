/* Setting two arrays side by side, by the rules of a join. */
#include "api/handles.h"
#include "join/internal.h"

/* An array as a join would see it. */
typedef struct side {
    slab_join_input member;
    slab_join_input_var parent;
    slab_join_input_var copy;
} side;

/* The variable whose bounds these are, or NULL. Only times need it, whose cells have two ends. */
static const slab_var *parent_of(const slab_manifest *manifest, const slab_var *bounds)
{
    static const char *const links[] = {"bounds", "climatology"};
    if (bounds->rank == 0 || bounds->shape[bounds->rank - 1] != 2) return NULL;
    size_t group = (size_t)(slab_var_base(bounds) - bounds->name);
    for (const slab_var *var = manifest->vars; var < manifest->vars + manifest->var_count; var++) {
        for (int link = 0; link < 2 && var->rank < bounds->rank; link++) {
            const char *name = slab_attrs_text(var->attrs, links[link]);
            if (!name) continue;
            bool beside = var->name + group == slab_var_base(var) &&
                          strncmp(var->name, bounds->name, group) == 0;
            if (name[0] == '/' ? strcmp(name + 1, bounds->name) == 0
                               : beside && strcmp(name, bounds->name + group) == 0) {
                return var;
            }
        }
    }
    return NULL;
}

static void describe(const slab_array *array, side *out)
{
    slab_manifest *manifest = array->dataset->manifest;
    const slab_var *parent = parent_of(manifest, array->var);
    out->member = (slab_join_input){.manifest = manifest};
    out->parent = (slab_join_input_var){.var = parent};
    out->copy = (slab_join_input_var){
        .input = &out->member, .var = array->var, .parent = parent ? &out->parent : NULL};
    out->copy.timed = slab_var_frame(array->var, parent, &out->copy.frame);
}

slab_status slab_compare_units(const slab_array *a, const slab_array *b, bool *recounted,
                               slab_error *err)
{
    if (!a || !b || !recounted)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "two arrays and `recounted` are needed");
    side sides[2];
    describe(a, &sides[0]);
    describe(b, &sides[1]);
    slab_join_input_var *x = &sides[0].copy, *y = &sides[1].copy;
    SLAB_TRY(slab_join_check_units(
        &(slab_join_var){.vars = (slab_join_input_var *[]){x, y}, .count = 2}, err));
    *recounted = x->timed && y->timed &&
                 (x->frame.unit != y->frame.unit || x->frame.epoch != y->frame.epoch ||
                  slab_dtype_is_number(a->var->type) != slab_dtype_is_number(b->var->type));
    return SLAB_OK;
}

slab_status slab_compare_times(const slab_array *a, const void *a_values, const slab_array *b,
                               const void *b_values, size_t count, size_t *differences,
                               size_t *first, slab_error *err)
{
    if (!a || !b || !differences || !first || (count && (!a_values || !b_values)))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "an array, its values or a result is null");
    side sides[2];
    for (int i = 0; i < 2; i++) {
        const slab_var *var = (i ? b : a)->var;
        describe(i ? b : a, &sides[i]);
        if (var->undecodable)
            return slab_fail(err, SLAB_ERR_FORMAT, "%s: %s", var->name, var->undecodable);
        if (!sides[i].copy.timed)
            return slab_fail(err, SLAB_ERR_ARGUMENT, "'%s' does not hold times", var->name);
    }
    *differences = 0;
    for (size_t i = 0; i < count; i++) {
        slab_number x = slab_number_at(a->var, a_values, i);
        slab_number y = slab_number_at(b->var, b_values, i);
        bool same;
        if (!slab_times_match(x, &sides[0].copy.frame, y, &sides[1].copy.frame, &same))
            same = x.missing || y.missing ? x.missing == y.missing : x.real == y.real;
        if (!same && !(*differences)++) *first = i;
    }
    return SLAB_OK;
}
