/* One step of a join, along one dimension: its stages in order. */
#include "join/internal.h"

#include "base/mem.h"

static bool is_stale(const slab_join_state *state, const slab_join_input *input)
{
    if (!input->vars || state->fresh) return true;
    return input->dim && state->dim ? strcmp(input->dim, state->dim) != 0
                                    : input->dim != state->dim;
}

static slab_status classify_input(void *arg, size_t index, slab_error *err)
{
    const slab_join_state *state = arg;
    slab_join_input *input = &state->inputs[index];
    if (!is_stale(state, input)) return SLAB_OK;
    SLAB_TRY(slab_join_classify(&state->options, input, state->dim, state->fresh, err));
    return slab_join_fetch(state, input, err);
}

/* Looks again at the inputs that were opened with another dimension in mind. */
static slab_status classify_stale(slab_join_state *state, slab_error *err)
{
    bool stale = false;
    for (size_t m = 0; m < state->input_count; m++) stale |= is_stale(state, &state->inputs[m]);
    return stale ? slab_parallel_bounded(state->engine.pool, state->input_count, state->width,
                                         classify_input, state, err)
                 : SLAB_OK;
}

static slab_status settle_dim(slab_join_state *state, slab_error *err)
{
    if (state->dim && !(state->dim = slab_arena_strdup(&state->result->arena, state->dim)))
        return slab_fail_memory(err);
    SLAB_TRY(classify_stale(state, err));
    state->fresh = state->dim && !state->found;
    for (size_t m = 0; m < state->input_count; m++) {
        state->inputs[m].place = SIZE_MAX;
        state->fresh &= state->inputs[m].segment_count == 0;
    }
    for (size_t m = 0; m < state->input_count && state->fresh; m++) {
        if (!slab_manifest_find(state->inputs[m].manifest, state->dim)) continue;
        return slab_fail(err, SLAB_ERR_COMBINE,
                         "'%s' is a variable of %s, but not a dimension or a scalar", state->dim,
                         state->inputs[m].manifest->source);
    }
    return classify_stale(state, err);
}

static slab_status describe_result(slab_join_state *state, slab_error *err)
{
    slab_manifest *result = state->result;
    result->format = state->first->manifest->format;
    result->source = state->first->manifest->source;
    result->source_count = 0;
    result->opened_at = state->first->manifest->opened_at;
    /* Names and attributes are not copied. */
    state->first->kept = true;
    for (size_t c = 0; c < state->target_count; c++) {
        const slab_join_var *target = state->targets[c];
        target->model->input->kept = target->vars[0]->input->kept = true;
        if (target->joined) result->concat_dim = state->dim;
    }
    if (state->later_step && state->found && state->first->manifest->concat_dim)
        result->concat_dim = state->first->manifest->concat_dim;
    for (size_t m = 0; m < state->input_count; m++) {
        const slab_manifest *manifest = state->inputs[m].manifest;
        const slab_url_secrets *queries = &manifest->queries;
        if (state->inputs[m].kept) SLAB_TRY(slab_manifest_keep(result, manifest, err));
        for (size_t q = 0; q < queries->count && !state->inputs[m].kept; q++)
            SLAB_TRY(slab_url_secrets_add(&result->queries, queries->items[q].url,
                                          queries->items[q].query, err));
        result->source_count += manifest->source_count;
        result->opened_at = SLAB_MAX(result->opened_at, manifest->opened_at);
    }
    return SLAB_OK;
}

slab_status slab_join_step(slab_join_state *state, slab_manifest **out, slab_error *err)
{
    SLAB_TRY(slab_manifest_new("", "", &state->result, err));
    SLAB_TRY(settle_dim(state, err));
    SLAB_TRY(slab_join_gather_vars(state, err));
    SLAB_TRY(slab_join_link_bounds(state, err));
    SLAB_TRY(slab_join_rebase_months(state, err));
    SLAB_TRY(slab_join_settle_roles(state, err));
    SLAB_TRY(slab_join_find_sequences(state, err));
    slab_join_sort(state);
    SLAB_TRY(slab_join_rebase_times(state, err));
    SLAB_TRY(slab_join_align(state, err));
    state->matches = slab_arena_alloc(&state->arena, state->target_count, sizeof *state->matches);
    if (!state->matches) return slab_fail_memory(err);
    for (size_t c = 0; c < state->target_count; c++)
        SLAB_TRY(slab_join_assemble(state, state->targets[c], err));
    SLAB_TRY(describe_result(state, err));
    SLAB_TRY(slab_join_add_groups(state, err));
    SLAB_TRY(slab_manifest_seal(state->result, err));
    SLAB_TRY(slab_join_compare(state, err));
    SLAB_TRY(slab_join_warn(state, err));
    if (state->result_needs_arena) slab_arena_take(&state->result->arena, &state->arena);
    *out = slab_manifest_retain(state->result);
    return SLAB_OK;
}

void slab_join_state_release(slab_join_state *state)
{
    slab_free((void *)state->targets);
    slab_arena_release(&state->arena);
    slab_manifest_release(state->result);
}
