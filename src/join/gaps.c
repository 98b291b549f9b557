#include "join/gaps.h"

#include "base/mem.h"
#include "cf/promote.h"
#include "manifest/attrs.h"
#include "manifest/inline.h"
#include "manifest/numbers.h"
#include "manifest/packing.h"
#include "scan/compare.h"

#include <math.h>

static bool declared_fill(const slab_var *var, void *fill)
{
    const char *names[] = {"_FillValue", "missing_value"};
    for (size_t i = 0; i < SLAB_COUNT(names) && var->decode && var->decode->mask_count; i++) {
        const slab_attr *attr = slab_attrs_find(var->attrs, names[i]);
        if (attr && slab_attr_element(attr, var->type, fill) &&
            slab_number_at(var, fill, 0).missing)
            return true;
    }
    return false;
}

/* A double cannot hold all 64-bit integers, so they get a _FillValue. */
static slab_status declare_fill(slab_arena *arena, slab_var *var, void *fill, slab_error *err)
{
    uint64_t extreme = var->type.kind == SLAB_KIND_UINT ? UINT64_MAX : (uint64_t)1 << 63;
    memcpy(fill, &extreme, sizeof extreme);
    slab_attr attr = {.name = "_FillValue",
                      .kind = SLAB_ATTR_VALUES,
                      .dtype = var->type,
                      .count = 1,
                      .data = fill};
    slab_unpack *decode = slab_arena_alloc(arena, 1, sizeof *decode);
    bool needed;
    if (!(var->decode = decode)) return slab_fail_memory(err);
    SLAB_TRY(slab_attrs_set(arena, &var->attrs, attr, err));
    return slab_packing_of(var->type, var->attrs, decode, &needed, err);
}

slab_status slab_join_allow_gaps(slab_arena *arena, slab_var *var, bool *decoded, slab_error *err)
{
    void *fill = slab_arena_alloc(arena, 1, SLAB_MAX(var->type.size, sizeof(double)));
    if (!(var->fill = fill)) return slab_fail_memory(err);
    slab_kind kind = var->type.kind;
    if (slab_dtype_is_variable(var->type)) ((slab_string *)fill)->data = (char *)"";
    if (kind == SLAB_KIND_DATETIME || kind == SLAB_KIND_TIMEDELTA) *(int64_t *)fill = INT64_MIN;
    if (kind == SLAB_KIND_COMPLEX)
        slab_cast(fill, SLAB_DTYPE(FLOAT, var->type.size / 2), (double[]){NAN, NAN},
                  SLAB_DTYPE(FLOAT, 8), 2);
    if (!slab_dtype_is_number(var->type) || declared_fill(var, fill)) return SLAB_OK;
    if (kind != SLAB_KIND_FLOAT) {
        if (var->type.size == 8 && !var->decode) return declare_fill(arena, var, fill, err);
        slab_dtype type = slab_decoded_type(var);
        SLAB_TRY(slab_attrs_decoded(arena, var, false, &var->attrs, err));
        const char *mark = slab_attrs_text(var->attrs, "dtype");
        if (mark && strcmp(mark, "bool") == 0)
            SLAB_TRY(slab_attrs_remove(arena, &var->attrs, "dtype", err));
        var->type = type.kind == SLAB_KIND_FLOAT ? type : SLAB_DTYPE(FLOAT, type.size <= 2 ? 4 : 8);
        var->decode = NULL;
        *decoded = true;
    }
    slab_cast(fill, var->type, &(double){NAN}, SLAB_DTYPE(FLOAT, 8), 1);
    return SLAB_OK;
}

slab_status slab_join_decode_part(const slab_join_input_var *from, slab_part *part, slab_error *err)
{
    if (!from->var->decode) return SLAB_OK;
    if (part->unpack || !slab_dtype_equal(part->layout->type, from->var->type))
        return slab_fail(err, SLAB_ERR_COMBINE,
                         "variable '%s' of %s cannot be joined again: an earlier join has decoded "
                         "it in part; join the original files",
                         from->var->name, slab_join_source_of(from));
    part->unpack = from->var->decode;
    return SLAB_OK;
}

typedef struct merger {
    slab_join_state *state;
    const slab_join_input_var *first;
    slab_var *var; /* of the result */
    bool decoded;
    uint8_t *values;
} merger;

static bool is_missing(const slab_var *var, const uint8_t *element, size_t size)
{
    if (slab_type_is_numeric(var->type)) return slab_number_at(var, element, 0).missing;
    if (slab_dtype_is_variable(var->type)) return ((const slab_string *)element)->size == 0;
    if (var->type.kind == SLAB_KIND_COMPLEX) return memcmp(element, var->fill, size) == 0;
    return element[0] == 0 && memcmp(element, element + 1, size - 1) == 0;
}

static slab_status merge_values(const merger *self, const slab_join_input_var *from,
                                uint8_t *values, slab_error *err)
{
    const slab_var *var = self->var;
    size_t size = var->type.size * (size_t)(slab_var_is_chars(var) ? var->shape[var->rank - 1] : 1);
    size_t total = (size_t)slab_var_count(var) * var->type.size, differences = 0, unused;
    slab_compare_side sides[2] = {{.var = var}, {.var = var}};
    slab_compare_rule rule = slab_join_rule_for(self->first, from);
    for (size_t at = 0; at < total && !differences; at += size) {
        uint8_t *ours = self->values + at, *theirs = values + at;
        if (memcmp(ours, theirs, size) == 0 || is_missing(var, theirs, size)) continue;
        if (!is_missing(var, ours, size)) {
            SLAB_TRY(slab_compare_values(sides, &rule, (const void *[]){ours, theirs}, 1,
                                         &differences, &unused, err));
            continue;
        }
        for (size_t byte = 0; byte < size; byte++) { /* a swap, so that each string is freed once */
            uint8_t held = ours[byte];
            ours[byte] = theirs[byte];
            theirs[byte] = held;
        }
    }
    if (!differences) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_COMBINE,
                     "variable '%s' differs between %s and %s where both have values; set "
                     "data_vars or coords to 'all' to keep each",
                     var->name, slab_join_source_of(self->first), slab_join_source_of(from));
}

static slab_status merge_one(merger *self, const slab_join_input_var *from, slab_error *err)
{
    const slab_var *var = self->var;
    bool same = from->var->rank == var->rank &&
                (self->decoded ? slab_dtype_is_number(from->var->type)
                               : slab_dtype_equal(from->var->type, var->type));
    for (int axis = 0; same && axis < var->rank; axis++)
        same = from->var->shape[axis] == var->shape[axis];
    if (!same) return slab_refuse_shapes(self->first, from, err);
    void *values;
    SLAB_TRY(slab_engine_read_all(&self->state->engine, from->input->manifest, from->var,
                                  self->decoded, self->decoded ? var->type : (slab_dtype){0},
                                  &values, err));
    if (!self->values) {
        self->values = values;
        return SLAB_OK;
    }
    slab_status rc = merge_values(self, from, values, err);
    slab_values_free(var, values);
    return rc;
}

static slab_status merge_all(merger *self, const slab_join_var *target, slab_dict *seen,
                             slab_error *err)
{
    for (size_t i = 0; i < target->count; i++) {
        const slab_join_input_var *own = target->vars[i];
        uint64_t unused;
        if (own->digested && slab_dict_get(seen, &own->digest, sizeof own->digest, &unused))
            continue;
        if (own->digested) SLAB_TRY(slab_dict_put(seen, &own->digest, sizeof own->digest, 0, err));
        SLAB_TRY(merge_one(self, own, err));
    }
    slab_arena *arena = &self->state->arena;
    slab_var *var = self->var;
    size_t size = (size_t)slab_var_count(var) * var->type.size;
    const void *values = slab_dtype_is_variable(var->type)
                             ? self->values
                             : slab_arena_dup(arena, self->values, size);
    return values ? slab_var_inline(arena, var, var->parts->source, values, err)
                  : slab_fail_memory(err);
}

slab_status slab_join_fill_gaps(slab_join_state *state, slab_join_var *target, slab_error *err)
{
    slab_join_input_var *first = target->vars[0];
    merger self = {state, first, slab_arena_dup(&state->arena, first->var, sizeof *first->var),
                   false, NULL};
    if (!self.var) return slab_fail_memory(err);
    slab_promotion promotion = {0};
    for (size_t i = 0; i < target->count && slab_dtype_is_number(first->var->type); i++) {
        self.decoded |= !slab_stored_alike(first->var, target->vars[i]->var);
        if (!slab_promotion_add(&promotion, slab_decoded_type(target->vars[i]->var)))
            return slab_refuse_shapes(first, target->vars[i], err);
    }
    if (self.decoded) {
        SLAB_TRY(slab_attrs_decoded(&state->arena, first->var, false, &self.var->attrs, err));
        self.var->type =
            promotion.type.kind == SLAB_KIND_FLOAT ? promotion.type : SLAB_DTYPE(FLOAT, 8);
        self.var->decode = NULL;
    }
    if ((uint64_t)slab_var_count(self.var) * self.var->type.size >
        slab_budget_limit(state->engine.budget) / 4)
        return slab_fail(err, SLAB_ERR_BUDGET,
                         "merging variable '%s' from grids that differ takes over a quarter of "
                         "memory; set data_vars to 'all' to keep each source's",
                         target->name);
    slab_dict seen = {0};
    slab_status rc = merge_all(&self, target, &seen, err);
    slab_dict_release(&seen);
    slab_values_free(self.var, self.values);
    SLAB_TRY(rc);
    self.var->fill = NULL;
    slab_join_replace(first, self.var);
    first->digested = false;
    target->settled = true;
    return SLAB_OK;
}
