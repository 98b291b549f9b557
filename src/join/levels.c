#include "join/levels.h"

#include "base/mem.h"

#include <stdlib.h>

typedef struct level {
    const slab_join_state *whole;
    const slab_join_levels *levels;
    size_t number;
    slab_join_input *inputs; /* sorted by group */
    size_t *starts;          /* of each group among them, and their end */
    slab_join_input *results;
    size_t group_count;
} level;

static int compare_groups(const level *self, const slab_join_input *a, const slab_join_input *b)
{
    for (size_t k = self->number + 1; k < self->levels->count; k++) {
        int64_t x = self->levels->places[a->index][k], y = self->levels->places[b->index][k];
        if (x != y) return x < y ? -1 : 1;
    }
    return 0;
}

static int compare_inputs(const void *left, const void *right, void *arg)
{
    const slab_join_input *a = left, *b = right;
    int order = compare_groups(arg, a, b);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

static slab_status join_group(void *arg, size_t group, slab_error *err)
{
    const level *self = arg;
    const slab_join_levels *levels = self->levels;
    slab_join_state state = {.engine = self->whole->engine,
                             .options = self->whole->options,
                             .dim = levels->dims[self->number],
                             .found = levels->found,
                             .tiled = levels->count > 1 && !self->whole->options.nested,
                             .later_step = self->number > 0,
                             .width = self->whole->width,
                             .remote = self->whole->remote,
                             .inputs = self->inputs + self->starts[group],
                             .input_count = self->starts[group + 1] - self->starts[group]};
    slab_join_input *result = &self->results[group];
    *result = (slab_join_input){.index = state.inputs->index, .keeps_grid = group == 0};
    slab_status rc = SLAB_OK;
    if (state.input_count > 1 ||
        slab_join_changes_one(&state.options, state.inputs->manifest, state.dim))
        rc = slab_join_step(&state, &result->manifest, err);
    else
        result->manifest = slab_manifest_retain(state.inputs->manifest);
    if (rc == SLAB_OK && levels->incomplete && state.fresh && self->group_count > 1)
        rc = slab_fail(err, SLAB_ERR_COMBINE,
                       "a source was left out, and without a coordinate '%s' the others would move "
                       "into its place",
                       state.dim);
    for (size_t m = 0; m < state.input_count; m++) slab_join_input_release(&state.inputs[m]);
    slab_join_state_release(&state);
    return rc;
}

/* Sets `results` and `group_count`, also after a failure. */
static slab_status run_level(level *self, size_t count, slab_error *err)
{
    size_t groups = 0;
    if (self->number + 1 < self->levels->count) {
        qsort_r(self->inputs, count, sizeof *self->inputs, compare_inputs, self);
        for (size_t m = 0; m < count; m++) slab_join_input_moved(&self->inputs[m]);
    }
    if (!(self->starts = slab_calloc(count + 1, sizeof *self->starts)))
        return slab_fail_memory(err);
    for (size_t m = 0; m < count; m++)
        if (m == 0 || compare_groups(self, &self->inputs[m - 1], &self->inputs[m]) != 0)
            self->starts[groups++] = m;
    self->starts[groups] = count;
    self->results = slab_calloc(groups, sizeof *self->results);
    self->group_count = self->results ? groups : 0;
    slab_status rc =
        !self->results ? slab_fail_memory(err)
        : groups == 1  ? join_group(self, 0, err)
                       : slab_parallel_bounded(self->whole->engine.pool, groups,
                                               self->whole->remote ? 16 : 4, join_group, self, err);
    slab_free(self->starts);
    return rc;
}

static void release_results(const level *self)
{
    for (size_t g = 0; g < self->group_count; g++) slab_join_input_release(&self->results[g]);
    slab_free(self->results);
}

slab_status slab_join_levels_run(slab_join_state *state, const slab_join_levels *levels,
                                 slab_manifest **out, slab_error *err)
{
    level before = {0};
    slab_status rc = SLAB_OK;
    for (size_t number = 0; number < levels->count && rc == SLAB_OK; number++) {
        level self = {state, levels, number, .inputs = number ? before.results : state->inputs};
        rc = run_level(&self, number ? before.group_count : state->input_count, err);
        release_results(&before);
        before = self;
    }
    if (rc == SLAB_OK && before.results) *out = slab_manifest_retain(before.results->manifest);
    release_results(&before);
    return rc;
}
