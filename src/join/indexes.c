#include "join/indexes.h"

#include "base/hash.h"

bool slab_join_is_index(const slab_join_var *target, bool or_scalar)
{
    bool text = slab_type_is_text(target->vars[0]->var->type);
    for (size_t i = 0; i < target->count; i++) {
        const slab_var *var = target->vars[i]->var;
        if (!slab_var_is_index(var) && !(or_scalar && slab_var_label_rank(var) == 0)) return false;
        if (!(text ? slab_type_is_text : slab_type_is_numeric)(var->type)) return false;
        if (var->undecodable || var->parts->layout->unreadable) return false;
    }
    return true;
}

static slab_status find_variants(slab_join_state *state, const slab_join_var *target,
                                 slab_dict *seen, slab_join_index *out, slab_error *err)
{
    for (size_t i = 0; i < target->count; i++) {
        slab_join_input_var *own = target->vars[i];
        uint64_t variant = 0;
        bool as_first = i > 0 && slab_hash_equal(own->digest, target->vars[0]->digest);
        if (!as_first && !slab_dict_get(seen, &own->digest, sizeof own->digest, &variant)) {
            variant = out->count;
            SLAB_TRY(slab_dict_put(seen, &own->digest, sizeof own->digest, variant, err));
            slab_join_segment segment = {
                .input = own->input,
                .coordinate = own,
                .key = own,
                .length = slab_var_label_rank(own->var) ? own->var->shape[0] : 1};
            if (!(out->variants[out->count++] =
                      slab_arena_dup(&state->arena, &segment, sizeof segment)))
                return slab_fail_memory(err);
        }
        out->variant_of[i] = variant;
    }
    return SLAB_OK;
}

slab_status slab_join_index_load(slab_join_state *state, const slab_join_var *target,
                                 slab_join_index *out, slab_error *err)
{
    *out = (slab_join_index){
        .variants = (slab_join_segment **)slab_arena_alloc(&state->arena, target->count,
                                                           sizeof *out->variants),
        .variant_of = slab_arena_alloc(&state->arena, target->count, sizeof *out->variant_of)};
    if (!out->variants || !out->variant_of) return slab_fail_memory(err);
    if (target->count > 1) SLAB_TRY(slab_join_digest(state, target->vars, target->count, err));
    slab_dict seen = {0};
    slab_status rc = find_variants(state, target, &seen, out, err);
    slab_dict_release(&seen);
    if (rc != SLAB_OK || out->count == 1) return rc;
    for (size_t v = 0; v < out->count; v++) out->variants[v]->key->wanted = true;
    SLAB_TRY(slab_join_fetch_all(state, err));
    slab_join_key_rule rule;
    return slab_join_make_keys(state, out->variants, out->count, true, &rule, err);
}
