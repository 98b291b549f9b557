/* The stages of a join, in order. Only the first, and rebasing and comparing, read anything. */
#include "join/internal.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/parallel.h"

typedef struct open_ctx {
    slab_join_state *state;
    const slab_join_sources *sources;
} open_ctx;

/* Opens a source and reads its coordinates, guessing the dimension from it alone if need be. */
static slab_status open_input(void *arg, size_t index, slab_error *err)
{
    const open_ctx *self = arg;
    slab_join_input *input = &self->state->inputs[index];
    if (!input->manifest)
        SLAB_TRY(self->sources->open(self->sources->arg, index, &input->manifest, err));
    const char *dim = self->state->options.dim;
    if (!dim) dim = slab_join_guess_dim(input->manifest, &input->dim_score);
    SLAB_TRY(slab_join_classify(input, dim, false, err));
    return slab_join_fetch(self->state, input, err);
}

static bool is_stale(const slab_join_state *state, const slab_join_input *input)
{
    return state->fresh || !input->dim || strcmp(input->dim, state->options.dim) != 0;
}

static slab_status reopen_input(void *arg, size_t index, slab_error *err)
{
    const slab_join_state *state = arg;
    slab_join_input *input = &state->inputs[index];
    if (!is_stale(state, input)) return SLAB_OK;
    SLAB_TRY(slab_join_classify(input, state->options.dim, state->fresh, err));
    return slab_join_fetch(state, input, err);
}

/* Takes the best of the inputs' guesses, and looks again at those that guessed otherwise. */
static slab_status settle_dim(slab_join_state *state, slab_error *err)
{
    const slab_join_input *best = state->inputs;
    bool known = false, stale = false;
    for (size_t m = 0; m < state->input_count; m++) {
        if (state->inputs[m].dim_score > best->dim_score) best = &state->inputs[m];
        known |= state->inputs[m].segment_count > 0;
    }
    if (!best->dim) return SLAB_OK;
    state->fresh = state->options.dim && !known;
    for (size_t m = 0; m < state->input_count && state->fresh; m++) {
        if (!slab_manifest_find(state->inputs[m].manifest, best->dim)) continue;
        return slab_fail(err, SLAB_ERR_COMBINE,
                         "'%s' is a variable of %s, but not a dimension or a scalar", best->dim,
                         state->inputs[m].manifest->source);
    }
    state->options.dim = slab_arena_strdup(&state->result->arena, best->dim);
    if (!state->options.dim) return slab_fail_memory(err);
    for (size_t m = 0; m < state->input_count; m++) stale |= is_stale(state, &state->inputs[m]);
    if (!stale) return SLAB_OK;
    return slab_parallel_bounded(state->engine.pool, state->input_count, state->width, reopen_input,
                                 state, err);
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
        if (target->joined) result->concat_dim = state->options.dim;
    }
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

static slab_status run_stages(slab_join_state *state, const slab_join_sources *sources,
                              slab_error *err)
{
    open_ctx all = {state, sources};
    SLAB_TRY(slab_manifest_new("", "", &state->result, err));
    SLAB_TRY(slab_parallel_bounded(state->engine.pool, state->input_count, state->width, open_input,
                                   &all, err));
    SLAB_TRY(settle_dim(state, err));
    SLAB_TRY(slab_join_gather_vars(state, err));
    SLAB_TRY(slab_join_find_sequences(state, err));
    slab_join_sort(state);
    SLAB_TRY(slab_join_rebase_times(state, err));
    state->matches = slab_arena_alloc(&state->arena, state->target_count, sizeof *state->matches);
    if (!state->matches) return slab_fail_memory(err);
    for (size_t c = 0; c < state->target_count; c++)
        SLAB_TRY(slab_join_assemble(state, state->targets[c], err));
    SLAB_TRY(describe_result(state, err));
    SLAB_TRY(slab_join_add_groups(state, err));
    SLAB_TRY(slab_manifest_seal(state->result, err));
    SLAB_TRY(slab_join_compare(state, err));
    return slab_join_warn(state, err);
}

static void release_state(slab_join_state *state)
{
    for (size_t m = 0; m < state->input_count; m++) {
        slab_join_input *input = &state->inputs[m];
        for (size_t i = 0; input->vars && i < input->manifest->var_count; i++)
            slab_values_free(input->vars[i].var, input->vars[i].values);
        slab_free(input->vars);
        slab_free(input->segments);
        slab_manifest_release(input->manifest);
    }
    slab_free(state->inputs);
    slab_free(state->targets);
    slab_arena_release(&state->arena);
    slab_manifest_release(state->result);
}

/* A lone source changes only if it has the joining coordinate as a scalar. */
static bool stacks(const slab_manifest *manifest, const char *dim)
{
    for (size_t i = 0; dim && i < manifest->var_count; i++) {
        const slab_var *var = &manifest->vars[i];
        if (slab_var_label_rank(var) == 0 && strcmp(slab_var_base(var), dim) == 0) return true;
    }
    return false;
}

slab_status slab_join_manifests(const slab_engine *engine, const slab_join_sources *sources,
                                const slab_join_options *options, slab_manifest **out,
                                slab_error *err)
{
    slab_manifest *lone = NULL;
    if (sources->count == 1) {
        SLAB_TRY(sources->open(sources->arg, 0, &lone, err));
        *out = lone;
        if (!stacks(lone, options->dim)) return SLAB_OK;
    }
    *out = NULL;
    slab_join_state state = {.engine = *engine,
                             .options = *options,
                             .remote = sources->remote,
                             .width = slab_parallel_width(sources->remote),
                             .inputs = slab_calloc(sources->count, sizeof(slab_join_input))};
    if (!state.inputs) {
        slab_manifest_release(lone);
        return slab_fail_memory(err);
    }
    /* What is read here is read once, and would only push data out of the caches. */
    state.engine.cache_data = false;
    state.input_count = sources->count;
    for (size_t m = 0; m < state.input_count; m++) {
        state.inputs[m] = (slab_join_input){.manifest = lone, .index = m, .place = SIZE_MAX};
    }
    slab_status rc = run_stages(&state, sources, err);
    if (rc == SLAB_OK) *out = slab_manifest_retain(state.result);
    release_state(&state);
    return rc;
}
