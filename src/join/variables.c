/* Gathering each variable's copies from all sources. */
#include "join/internal.h"

#include "base/mem.h"

#include <stdlib.h>

static slab_status find_column(slab_join_state *plan, slab_dict *names, size_t *capacity,
                               slab_join_input_var *copy, slab_error *err)
{
    const char *name = copy->var->name;
    uint64_t index = plan->column_count;
    if (!slab_dict_get(names, name, strlen(name), &index)) {
        index = plan->column_count;
        SLAB_TRY(
            slab_grow((void *)&plan->columns, capacity, index + 1, sizeof(*plan->columns), err));
        SLAB_TRY(slab_dict_put(names, name, strlen(name), index, err));
        slab_join_var *column = slab_arena_alloc(&plan->arena, 1, sizeof(*column));
        if (!column) return slab_fail_memory(err);
        column->name = name;
        plan->columns[plan->column_count++] = column;
    }
    copy->column = plan->columns[index];
    copy->column->count++;
    return SLAB_OK;
}

static slab_status gather(slab_join_state *plan, slab_dict *names, slab_error *err)
{
    size_t capacity = 0;
    for (size_t m = 0; m < plan->member_count; m++) {
        slab_join_input *member = &plan->members[m];
        for (size_t i = 0; i < member->manifest->var_count; i++) {
            SLAB_TRY(find_column(plan, names, &capacity, &member->copies[i], err));
        }
    }
    for (size_t c = 0; c < plan->column_count; c++) {
        slab_join_var *column = plan->columns[c];
        column->copies = slab_arena_alloc(&plan->arena, column->count, sizeof(*column->copies));
        if (!column->copies) return slab_fail_memory(err);
        column->count = 0;
    }
    for (size_t m = 0; m < plan->member_count; m++) {
        slab_join_input *member = &plan->members[m];
        for (size_t i = 0; i < member->manifest->var_count; i++) {
            slab_join_input_var *copy = &member->copies[i];
            copy->column->copies[copy->column->count++] = copy;
        }
    }
    return SLAB_OK;
}

/* Bounds that any source links to a variable are its bounds in every source. */
static void link_bounds(slab_join_var *column)
{
    for (size_t i = 0; i < column->count && !column->parent; i++) {
        const slab_join_input_var *parent = column->copies[i]->parent;
        if (parent && !parent->column->parent && !column->first_child) {
            column->parent = parent->column;
        }
    }
    if (!column->parent) return;
    column->next_child = column->parent->first_child;
    column->parent->first_child = column;
    for (size_t i = 0; i < column->count; i++) {
        slab_join_input_var *copy = column->copies[i];
        const slab_manifest *manifest = copy->member->manifest;
        const slab_var *parent =
            copy->parent ? NULL : slab_manifest_find(manifest, column->parent->name);
        if (!parent) continue;
        copy->parent = &copy->member->copies[parent - manifest->vars];
        copy->timed = slab_var_frame(copy->var, parent, &copy->frame);
        copy->digested = false;
    }
}

/* The copy that makes the column a joined one, or NULL. */
static const slab_join_input_var *joining_copy(const slab_join_var *column)
{
    const slab_join_input_var *first = column->copies[0];
    for (size_t i = 0; i < column->count; i++) {
        const slab_join_input_var *copy = column->copies[i];
        if (copy->role == SLAB_ROLE_JOINED || copy->role == SLAB_ROLE_STACKED) return copy;
        if (copy->track && copy->parent && copy->parent->role == SLAB_ROLE_STACKED) return copy;
        bool same =
            first->digested && copy->digested && slab_hash_equal(first->digest, copy->digest);
        if (copy->role == SLAB_ROLE_UNDECIDED && i > 0 && !same) return copy;
    }
    return NULL;
}

static slab_status settle_role(const slab_join_state *plan, slab_join_var *column, slab_error *err)
{
    const slab_join_input_var *joining = joining_copy(column);
    column->joined = joining != NULL;
    for (size_t i = 0; i < column->count; i++) {
        slab_join_input_var *copy = column->copies[i];
        if (!joining) {
            copy->role = SLAB_ROLE_SHARED;
        } else if (!copy->track) {
            return slab_fail(err, SLAB_ERR_COMBINE,
                             "variable '%s' depends on '%s' in %s but not in %s", column->name,
                             plan->options.dim, slab_join_source_of(joining),
                             slab_join_source_of(copy));
        } else if (copy->role != SLAB_ROLE_JOINED) {
            copy->role = SLAB_ROLE_STACKED;
        }
    }
    return SLAB_OK;
}

/* A dimension that no source knows is made only if some variable has more than one copy to put
 * along it. Otherwise the sources just merge. */
static void unstack_if_needless(slab_join_state *plan)
{
    for (size_t c = 0; c < plan->column_count; c++) {
        const slab_join_var *column = plan->columns[c];
        if (column->count > 1 && column->copies[0]->role == SLAB_ROLE_STACKED) return;
    }
    for (size_t c = 0; c < plan->column_count; c++) {
        const slab_join_var *column = plan->columns[c];
        for (size_t i = 0; i < column->count; i++) column->copies[i]->role = SLAB_ROLE_SHARED;
    }
}

slab_status slab_join_gather_vars(slab_join_state *plan, slab_error *err)
{
    slab_dict names = {0};
    slab_status rc = gather(plan, &names, err);
    slab_dict_release(&names);
    SLAB_TRY(rc);
    for (size_t c = 0; c < plan->column_count; c++) link_bounds(plan->columns[c]);
    if (plan->fresh) unstack_if_needless(plan);
    for (int bounds = 0; bounds < 2; bounds++) {
        for (size_t c = 0; c < plan->column_count; c++) {
            slab_join_var *column = plan->columns[c];
            if ((column->parent != NULL) != bounds) continue;
            SLAB_TRY(settle_role(plan, column, err));
            if (column->joined || slab_join_compares(plan, column->copies[0]->var)) {
                SLAB_TRY(slab_join_check_units(column, err));
            }
        }
    }
    return SLAB_OK;
}

static int compare_copies(const void *left, const void *right)
{
    const slab_join_input_var *a = *(slab_join_input_var *const *)left,
                              *b = *(slab_join_input_var *const *)right;
    if (a->member != b->member) return a->member->place < b->member->place ? -1 : 1;
    return (a > b) - (a < b);
}

static int compare_columns(const void *left, const void *right)
{
    return compare_copies((*(slab_join_var *const *)left)->copies,
                          (*(slab_join_var *const *)right)->copies);
}

void slab_join_sort(slab_join_state *plan)
{
    for (size_t c = 0; c < plan->column_count; c++) {
        slab_join_var *column = plan->columns[c];
        qsort(column->copies, column->count, sizeof(*column->copies), compare_copies);
    }
    if (plan->columns) {
        qsort(plan->columns, plan->column_count, sizeof(*plan->columns), compare_columns);
    }
}
