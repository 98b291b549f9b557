/* Opening the sources of a join, and handing them to its steps. */
#include "join/internal.h"

#include "base/mem.h"
#include "join/dimensions.h"
#include "join/levels.h"
#include "join/source_labels.h"
#include "manifest/view.h"

typedef struct open_ctx {
    slab_join_state *state;
    const slab_join_sources *sources;
    slab_error **failures; /* for each source, if those that fail are left out */
} open_ctx;

/* Whether the manifest has `dim` as a scalar, or as a dimension. */
static bool has_dim(const slab_manifest *manifest, const char *dim, bool as_scalar)
{
    for (const slab_var *var = manifest->vars; var < manifest->vars + manifest->var_count; var++) {
        if (as_scalar ? slab_var_label_rank(var) == 0 && strcmp(slab_var_base(var), dim) == 0
                      : slab_var_axis(var, dim, strlen(dim)) >= 0)
            return true;
    }
    return false;
}

bool slab_join_changes_one(const slab_join_options *options, const slab_manifest *manifest,
                           const char *dim)
{
    const slab_join_choice *a = &options->data_vars, *b = &options->coords;
    bool broadcasts =
        a->rule == SLAB_CHOICE_ALL || b->rule == SLAB_CHOICE_ALL || a->count || b->count;
    if (options->combine_attrs == SLAB_ATTRS_DROP) return true;
    if (!dim || !*dim) return false;
    return has_dim(manifest, dim, true) ||
           (options->nested && (broadcasts || !has_dim(manifest, dim, false)));
}

static slab_status open_labelled(const open_ctx *self, size_t index, slab_manifest **out,
                                 slab_error *err)
{
    const slab_join_options *options = &self->state->options;
    slab_manifest *opened = NULL;
    SLAB_TRY(self->sources->open(self->sources->arg, index, &opened, err));
    slab_status rc = slab_join_label_source(options, opened, out, err);
    slab_manifest_release(opened);
    return rc;
}

/* Opens a source and reads its coordinates, guessing the dimension from it alone if need be. */
static slab_status open_one(const open_ctx *self, size_t index, slab_error *err)
{
    slab_join_state *state = self->state;
    slab_join_input *input = &state->inputs[index];
    if (!input->manifest) SLAB_TRY(open_labelled(self, index, &input->manifest, err));
    const char *dim = state->options.dim_count
                          ? state->dim
                          : slab_join_guess_dim(input->manifest, &input->dim_score);
    SLAB_TRY(slab_join_classify(&state->options, input, dim, false, err));
    return slab_join_fetch(state, input, err);
}

static slab_status open_input(void *arg, size_t index, slab_error *err)
{
    const open_ctx *self = arg;
    slab_status rc = open_one(self, index, err);
    bool unreadable = rc == SLAB_ERR_NOT_FOUND || rc == SLAB_ERR_FORMAT ||
                      rc == SLAB_ERR_UNSUPPORTED || rc == SLAB_ERR_STORE || rc == SLAB_ERR_DENIED ||
                      rc == SLAB_ERR_CHANGED;
    if (!unreadable || !self->failures) return rc;
    self->failures[index] = slab_memdup(err, sizeof *err);
    return self->failures[index] ? SLAB_OK : slab_fail_memory(err);
}

static slab_status leave_out_failures(const open_ctx *self, slab_error *err)
{
    slab_join_state *state = self->state;
    size_t kept = 0;
    for (size_t m = 0; m < state->input_count; m++) kept += !self->failures[m];
    if (!kept) return slab_error_copy(err, self->failures[0]);
    kept = 0;
    for (size_t m = 0; m < state->input_count; m++) {
        if (!self->failures[m]) {
            state->inputs[kept] = state->inputs[m];
            slab_join_input_moved(&state->inputs[kept++]);
            continue;
        }
        if (state->options.errors == SLAB_ERRORS_WARN)
            slab_warn(&state->engine.warner, "%s. Ignoring.", self->failures[m]->message);
        slab_join_input_release(&state->inputs[m]);
    }
    state->input_count = kept;
    return SLAB_OK;
}

static slab_status open_all(open_ctx *self, slab_error *err)
{
    slab_join_state *state = self->state;
    size_t count = state->input_count;
    if (state->options.errors != SLAB_ERRORS_RAISE &&
        !(self->failures = (slab_error **)slab_calloc(count, sizeof *self->failures)))
        return slab_fail_memory(err);
    slab_status rc =
        slab_parallel_bounded(state->engine.pool, count, state->width, open_input, self, err);
    if (rc == SLAB_OK && self->failures) rc = leave_out_failures(self, err);
    for (size_t m = 0; self->failures && m < count; m++) slab_free(self->failures[m]);
    slab_free((void *)self->failures);
    return rc;
}

static slab_status find_attrs_source(const slab_join_state *state, slab_manifest **out,
                                     slab_error *err)
{
    for (size_t m = 0; m < state->input_count; m++) {
        if (strcmp(state->inputs[m].manifest->source, state->options.attrs_file) != 0) continue;
        *out = slab_manifest_retain(state->inputs[m].manifest);
        return SLAB_OK;
    }
    return slab_fail(err, SLAB_ERR_ARGUMENT, "attrs_file %s is not among the sources",
                     state->options.attrs_file);
}

/* Takes the root's attributes from `attrs_source`, unless that is NULL, and leaves out the
 * coordinates that a group had only in order to be joined. */
static slab_status finish(const slab_manifest *joined, const slab_manifest *attrs_source,
                          slab_manifest **out, slab_error *err)
{
    slab_view_options view = {0};
    slab_status rc = SLAB_OK;
    for (const slab_var *var = joined->vars;
         rc == SLAB_OK && var < joined->vars + joined->var_count; var++)
        if (var->inherited) rc = slab_dict_put(&view.dropped, var->name, strlen(var->name), 0, err);
    view.attrs_source = attrs_source;
    if (rc == SLAB_OK) rc = slab_view_of(joined, &view, out, err);
    slab_view_options_release(&view);
    return rc;
}

static slab_status join_inputs(slab_join_state *state, const slab_join_sources *sources,
                               slab_manifest **out, slab_error *err)
{
    slab_manifest *joined = NULL, *attrs_source = NULL;
    slab_join_levels levels = {0};
    SLAB_TRY(open_all(&(open_ctx){state, sources, NULL}, err));
    slab_status rc =
        state->options.attrs_file ? find_attrs_source(state, &attrs_source, err) : SLAB_OK;
    if (rc == SLAB_OK) rc = slab_join_find_levels(state, sources, &levels, err);
    if (rc == SLAB_OK) rc = slab_join_levels_run(state, &levels, &joined, err);
    if (rc == SLAB_OK) rc = finish(joined, attrs_source, out, err);
    slab_manifest_release(joined);
    slab_manifest_release(attrs_source);
    return rc;
}

static bool needs_steps(const slab_join_options *options, const slab_manifest *lone)
{
    bool needed = options->attrs_file || slab_join_changes_one(options, lone, NULL);
    for (size_t i = 0; i < options->dim_count; i++)
        needed |= slab_join_changes_one(options, lone, options->dims[i]);
    return needed;
}

slab_status slab_join_manifests(const slab_engine *engine, const slab_join_sources *sources,
                                const slab_join_options *options, slab_manifest **out,
                                slab_error *err)
{
    slab_join_state state = {.engine = *engine,
                             .options = *options,
                             .dim =
                                 options->dim_count && *options->dims[0] ? options->dims[0] : NULL,
                             .remote = sources->remote,
                             .width = slab_parallel_width(sources->remote)};
    slab_manifest *lone = NULL;
    if (sources->count == 1) {
        SLAB_TRY(open_labelled(&(open_ctx){&state, sources, NULL}, 0, &lone, err));
        *out = lone;
        if (!needs_steps(options, lone)) return SLAB_OK;
    }
    *out = NULL;
    if (!(state.inputs = slab_calloc(sources->count, sizeof *state.inputs))) {
        slab_manifest_release(lone);
        return slab_fail_memory(err);
    }
    /* What is read here is read once, and would only push data out of the caches. */
    state.engine.cache_data = false;
    state.input_count = sources->count;
    for (size_t m = 0; m < state.input_count; m++) {
        bool leads = m == 0;
        if (sources->places) leads = sources->places[m * options->dim_count] == 0;
        state.inputs[m] = (slab_join_input){.manifest = lone, .index = m, .keeps_grid = leads};
    }
    slab_status rc = join_inputs(&state, sources, out, err);
    for (size_t m = 0; m < state.input_count; m++) slab_join_input_release(&state.inputs[m]);
    slab_free(state.inputs);
    slab_join_state_release(&state);
    return rc;
}
