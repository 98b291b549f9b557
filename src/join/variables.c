/* Gathering each variable's input variables from all sources. */
#include "join/internal.h"

#include "base/mem.h"

#include <stdlib.h>

static slab_status find_target(slab_join_state *state, slab_dict *names, size_t *capacity,
                               slab_join_input_var *input_var, slab_error *err)
{
    const char *name = input_var->var->name;
    uint64_t index = state->target_count;
    if (!slab_dict_get(names, name, strlen(name), &index)) {
        index = state->target_count;
        SLAB_TRY(
            slab_grow((void *)&state->targets, capacity, index + 1, sizeof *state->targets, err));
        SLAB_TRY(slab_dict_put(names, name, strlen(name), index, err));
        slab_join_var *target = slab_arena_alloc(&state->arena, 1, sizeof *target);
        if (!target) return slab_fail_memory(err);
        target->name = name;
        state->targets[state->target_count++] = target;
    }
    input_var->target = state->targets[index];
    input_var->target->count++;
    return SLAB_OK;
}

static slab_status gather(slab_join_state *state, slab_dict *names, slab_error *err)
{
    size_t capacity = 0;
    for (size_t m = 0; m < state->input_count; m++) {
        slab_join_input *input = &state->inputs[m];
        for (size_t i = 0; i < input->manifest->var_count; i++)
            SLAB_TRY(find_target(state, names, &capacity, &input->vars[i], err));
    }
    for (size_t c = 0; c < state->target_count; c++) {
        slab_join_var *target = state->targets[c];
        target->vars = slab_arena_alloc(&state->arena, target->count, sizeof *target->vars);
        if (!target->vars) return slab_fail_memory(err);
        target->count = 0;
    }
    for (size_t m = 0; m < state->input_count; m++) {
        slab_join_input *input = &state->inputs[m];
        for (size_t i = 0; i < input->manifest->var_count; i++) {
            slab_join_input_var *input_var = &input->vars[i];
            input_var->target->vars[input_var->target->count++] = input_var;
        }
    }
    return SLAB_OK;
}

/* Bounds that any source links to a variable are its bounds in every source. */
static void link_bounds(slab_join_var *target)
{
    for (size_t i = 0; i < target->count && !target->parent; i++) {
        const slab_join_input_var *parent = target->vars[i]->parent;
        if (parent && !parent->target->parent && !target->first_child)
            target->parent = parent->target;
    }
    if (!target->parent) return;
    target->next_child = target->parent->first_child;
    target->parent->first_child = target;
    for (size_t i = 0; i < target->count; i++) {
        slab_join_input_var *input_var = target->vars[i];
        const slab_manifest *manifest = input_var->input->manifest;
        const slab_var *parent =
            input_var->parent ? NULL : slab_manifest_find(manifest, target->parent->name);
        if (!parent) continue;
        input_var->parent = &input_var->input->vars[parent - manifest->vars];
        input_var->timed = slab_var_frame(input_var->var, parent, &input_var->frame);
        input_var->digested = false;
    }
}

/* The input variable that makes the target a joined one, or NULL. */
static const slab_join_input_var *joining_var(const slab_join_var *target)
{
    const slab_join_input_var *first = target->vars[0];
    for (size_t i = 0; i < target->count; i++) {
        const slab_join_input_var *input_var = target->vars[i];
        if (input_var->role == SLAB_ROLE_JOINED || input_var->role == SLAB_ROLE_STACKED)
            return input_var;
        if (input_var->segment && input_var->parent && input_var->parent->role == SLAB_ROLE_STACKED)
            return input_var;
        bool same = first->digested && input_var->digested &&
                    slab_hash_equal(first->digest, input_var->digest);
        if (input_var->role == SLAB_ROLE_UNDECIDED && i > 0 && !same) return input_var;
    }
    return NULL;
}

static slab_status settle_role(const slab_join_state *state, slab_join_var *target, slab_error *err)
{
    const slab_join_input_var *joining = joining_var(target);
    target->joined = joining != NULL;
    for (size_t i = 0; i < target->count; i++) {
        slab_join_input_var *input_var = target->vars[i];
        if (!joining) {
            input_var->role = SLAB_ROLE_SHARED;
        } else if (!input_var->segment) {
            return slab_fail(err, SLAB_ERR_COMBINE,
                             "variable '%s' depends on '%s' in %s but not in %s", target->name,
                             state->dim, slab_join_source_of(joining),
                             slab_join_source_of(input_var));
        } else if (input_var->role != SLAB_ROLE_JOINED) {
            input_var->role = SLAB_ROLE_STACKED;
        }
    }
    return SLAB_OK;
}

/* A dimension that no source knows is made only if some variable has more than one input variable
 * to put along it. Otherwise the sources just merge. */
static void unstack_if_needless(slab_join_state *state)
{
    for (size_t c = 0; c < state->target_count; c++) {
        const slab_join_var *target = state->targets[c];
        if (target->count > 1 && target->vars[0]->role == SLAB_ROLE_STACKED) return;
    }
    for (size_t c = 0; c < state->target_count; c++) {
        const slab_join_var *target = state->targets[c];
        for (size_t i = 0; i < target->count; i++) target->vars[i]->role = SLAB_ROLE_SHARED;
    }
}

/* Sources that differ only in their times, and whose data is not compared, would add no data. */
static slab_status check_data_is_joined(const slab_join_state *state, slab_error *err)
{
    const slab_join_var *ignored = NULL;
    bool joins = false;
    for (size_t c = 0; c < state->target_count; c++) {
        const slab_join_var *target = state->targets[c];
        const slab_join_input_var *first = target->vars[0];
        bool data =
            !target->parent && !slab_var_is_index(first->var) && !first->is_listed && !first->timed;
        if (data && target->joined) return SLAB_OK;
        joins |= target->joined;
        bool larger =
            !ignored || slab_var_count(first->var) > slab_var_count(ignored->vars[0]->var);
        if (data && larger && target->count > 1 && first->var->rank > 0 &&
            !slab_join_compares(state, first->var))
            ignored = target;
    }
    if (!joins || !ignored) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_COMBINE,
                     "variable '%s' lacks the dimension '%s', so %s would add only its times to "
                     "%s; set data_vars='all'",
                     ignored->name, state->dim, slab_join_source_of(ignored->vars[1]),
                     slab_join_source_of(ignored->vars[0]));
}

slab_status slab_join_gather_vars(slab_join_state *state, slab_error *err)
{
    slab_dict names = {0};
    slab_status rc = gather(state, &names, err);
    slab_dict_release(&names);
    return rc;
}

static slab_status check_named(const slab_join_state *state, const char *option,
                               const slab_join_choice *choice, slab_error *err)
{
    for (size_t i = 0; i < choice->count; i++) {
        bool known = false;
        for (size_t c = 0; c < state->target_count && !known; c++)
            known = strcmp(state->targets[c]->name, choice->names[i]) == 0;
        if (!known)
            return slab_fail(err, SLAB_ERR_ARGUMENT, "%s names '%s', which %s lacks", option,
                             choice->names[i], state->inputs->manifest->source);
    }
    return SLAB_OK;
}

slab_status slab_join_link_bounds(slab_join_state *state, slab_error *err)
{
    for (size_t c = 0; c < state->target_count; c++) link_bounds(state->targets[c]);
    SLAB_TRY(check_named(state, "data_vars", &state->options.data_vars, err));
    return check_named(state, "coords", &state->options.coords, err);
}

slab_status slab_join_settle_roles(slab_join_state *state, slab_error *err)
{
    const slab_join_options *options = &state->options;
    bool by_values = options->data_vars.rule == SLAB_CHOICE_DIFFERENT ||
                     options->coords.rule == SLAB_CHOICE_DIFFERENT;
    for (size_t c = 0; c < state->target_count && by_values; c++) {
        const slab_join_var *target = state->targets[c];
        if (target->vars[0]->role == SLAB_ROLE_UNDECIDED && target->count > 1 &&
            !target->vars[0]->var->parts->layout->unreadable)
            SLAB_TRY(slab_join_digest(state, target->vars, target->count, err));
    }
    if (state->fresh && state->input_count > 1) unstack_if_needless(state);
    for (int bounds = 0; bounds < 2; bounds++) {
        for (size_t c = 0; c < state->target_count; c++) {
            slab_join_var *target = state->targets[c];
            if ((target->parent != NULL) != bounds) continue;
            SLAB_TRY(settle_role(state, target, err));
            if (target->joined || slab_join_compares(state, target->vars[0]->var))
                SLAB_TRY(slab_join_check_units(target, err));
        }
    }
    return check_data_is_joined(state, err);
}

static int compare_input_vars(const void *left, const void *right)
{
    const slab_join_input_var *a = *(slab_join_input_var *const *)left,
                              *b = *(slab_join_input_var *const *)right;
    if (a->input != b->input) return a->input->place < b->input->place ? -1 : 1;
    return (a > b) - (a < b);
}

static int compare_targets(const void *left, const void *right)
{
    return compare_input_vars((*(slab_join_var *const *)left)->vars,
                              (*(slab_join_var *const *)right)->vars);
}

void slab_join_sort(slab_join_state *state)
{
    for (size_t c = 0; c < state->target_count; c++) {
        slab_join_var *target = state->targets[c];
        qsort(target->vars, target->count, sizeof *target->vars, compare_input_vars);
    }
    if (state->targets)
        qsort(state->targets, state->target_count, sizeof *state->targets, compare_targets);
}
