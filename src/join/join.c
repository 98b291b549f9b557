/* The stages of a join, in order. Only the first, and rebasing and comparing, read anything. */
#include "join/internal.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/parallel.h"

typedef struct opening {
    slab_join_state *plan;
    const slab_join_sources *sources;
} opening;

/* Opens a source and reads its coordinates, guessing the dimension from it alone if need be. */
static slab_status open_member(void *arg, size_t index, slab_error *err)
{
    const opening *self = arg;
    slab_join_input *member = &self->plan->members[index];
    if (!member->manifest) {
        SLAB_TRY(self->sources->open(self->sources->arg, index, &member->manifest, err));
    }
    const char *dim = self->plan->options.dim;
    if (!dim) dim = slab_join_guess_dim(member->manifest, &member->dim_score);
    SLAB_TRY(slab_join_classify(member, dim, false, err));
    return slab_join_fetch(self->plan, member, err);
}

static bool is_stale(const slab_join_state *plan, const slab_join_input *member)
{
    return plan->fresh || !member->dim || strcmp(member->dim, plan->options.dim) != 0;
}

static slab_status reopen_member(void *arg, size_t index, slab_error *err)
{
    const slab_join_state *plan = arg;
    slab_join_input *member = &plan->members[index];
    if (!is_stale(plan, member)) return SLAB_OK;
    SLAB_TRY(slab_join_classify(member, plan->options.dim, plan->fresh, err));
    return slab_join_fetch(plan, member, err);
}

/* Takes the best of the members' guesses, and looks again at those that guessed otherwise. */
static slab_status settle_dim(slab_join_state *plan, slab_error *err)
{
    const slab_join_input *best = plan->members;
    bool known = false, stale = false;
    for (size_t m = 0; m < plan->member_count; m++) {
        if (plan->members[m].dim_score > best->dim_score) best = &plan->members[m];
        known |= plan->members[m].track_count > 0;
    }
    if (!best->dim) return SLAB_OK;
    plan->fresh = plan->options.dim && !known;
    for (size_t m = 0; m < plan->member_count && plan->fresh; m++) {
        if (!slab_manifest_find(plan->members[m].manifest, best->dim)) continue;
        return slab_fail(err, SLAB_ERR_COMBINE,
                         "'%s' is a variable of %s, but not a dimension or a scalar", best->dim,
                         plan->members[m].manifest->source);
    }
    plan->options.dim = slab_arena_strdup(&plan->result->arena, best->dim);
    if (!plan->options.dim) return slab_fail_memory(err);
    for (size_t m = 0; m < plan->member_count; m++) stale |= is_stale(plan, &plan->members[m]);
    if (!stale) return SLAB_OK;
    return slab_parallel_bounded(plan->engine.pool, plan->member_count, plan->width, reopen_member,
                                 plan, err);
}

static slab_status describe_result(slab_join_state *plan, slab_error *err)
{
    slab_manifest *result = plan->result;
    result->format = plan->first->manifest->format;
    result->source = plan->first->manifest->source;
    result->source_count = 0;
    result->opened_at = plan->first->manifest->opened_at;
    /* Names and attributes are not copied. */
    plan->first->kept = true;
    for (size_t c = 0; c < plan->column_count; c++) {
        const slab_join_var *column = plan->columns[c];
        column->model->member->kept = column->copies[0]->member->kept = true;
        if (column->joined) result->concat_dim = plan->options.dim;
    }
    for (size_t m = 0; m < plan->member_count; m++) {
        const slab_manifest *manifest = plan->members[m].manifest;
        const slab_url_secrets *queries = &manifest->queries;
        if (plan->members[m].kept) SLAB_TRY(slab_manifest_keep(result, manifest, err));
        for (size_t q = 0; q < queries->count && !plan->members[m].kept; q++) {
            SLAB_TRY(slab_url_secrets_add(&result->queries, queries->items[q].url,
                                          queries->items[q].query, err));
        }
        result->source_count += manifest->source_count;
        result->opened_at = SLAB_MAX(result->opened_at, manifest->opened_at);
    }
    return SLAB_OK;
}

static slab_status run_stages(slab_join_state *plan, const slab_join_sources *sources,
                              slab_error *err)
{
    opening all = {plan, sources};
    SLAB_TRY(slab_manifest_new("", "", &plan->result, err));
    SLAB_TRY(slab_parallel_bounded(plan->engine.pool, plan->member_count, plan->width, open_member,
                                   &all, err));
    SLAB_TRY(settle_dim(plan, err));
    SLAB_TRY(slab_join_gather_vars(plan, err));
    SLAB_TRY(slab_join_find_sequences(plan, err));
    slab_join_sort(plan);
    SLAB_TRY(slab_join_rebase_times(plan, err));
    plan->matches = slab_arena_alloc(&plan->arena, plan->column_count, sizeof(*plan->matches));
    if (!plan->matches) return slab_fail_memory(err);
    for (size_t c = 0; c < plan->column_count; c++) {
        SLAB_TRY(slab_join_assemble(plan, plan->columns[c], err));
    }
    SLAB_TRY(describe_result(plan, err));
    SLAB_TRY(slab_join_add_groups(plan, err));
    SLAB_TRY(slab_manifest_seal(plan->result, err));
    SLAB_TRY(slab_join_compare(plan, err));
    return slab_join_warn(plan, err);
}

static void release_plan(slab_join_state *plan)
{
    for (size_t m = 0; m < plan->member_count; m++) {
        slab_join_input *member = &plan->members[m];
        for (size_t i = 0; member->copies && i < member->manifest->var_count; i++) {
            slab_values_free(member->copies[i].var, member->copies[i].values);
        }
        slab_free(member->copies);
        slab_free(member->tracks);
        slab_manifest_release(member->manifest);
    }
    slab_free(plan->members);
    slab_free(plan->columns);
    slab_arena_release(&plan->arena);
    slab_manifest_release(plan->result);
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
    slab_join_state plan = {.engine = *engine,
                            .options = *options,
                            .remote = sources->remote,
                            .width = slab_parallel_width(sources->remote),
                            .members = slab_calloc(sources->count, sizeof(slab_join_input))};
    if (!plan.members) {
        slab_manifest_release(lone);
        return slab_fail_memory(err);
    }
    /* What is read here is read once, and would only push data out of the caches. */
    plan.engine.cache_data = false;
    plan.member_count = sources->count;
    for (size_t m = 0; m < plan.member_count; m++) {
        plan.members[m] = (slab_join_input){.manifest = lone, .index = m, .place = SIZE_MAX};
    }
    slab_status rc = run_stages(&plan, sources, err);
    if (rc == SLAB_OK) *out = slab_manifest_retain(plan.result);
    release_plan(&plan);
    return rc;
}
