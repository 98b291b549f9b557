#include "select/select.h"

#include "base/checked.h"
#include "base/mem.h"
#include "select/point_axis.h"
#include "select/shift.h"

/* What the indexers take along one dimension in one group. */
typedef struct resolved {
    const slab_var *var; /* the first of that group to have it */
    const char *dim;
    int64_t length;
    slab_select_taken taken;
    struct resolved *next;
} resolved;

struct slab_select_plan {
    slab_select_scope scope;
    slab_indexer *indexers;
    slab_select_binding *bindings; /* for the variable at hand */
    bool *used;
    size_t count;
    resolved *resolved; /* the latest first */
    slab_point_axis point_axis;
    bool points_used;
};

static slab_status add_texts(slab_select_plan *plan, const char *const *texts, size_t count,
                             bool by_value, slab_error *err)
{
    slab_arena *arena = plan->scope.arena;
    for (size_t i = 0; i < count; i++) {
        slab_strview terms = slab_strview_of(texts[i] ? texts[i] : "");
        slab_strview name = slab_strview_next(&terms, '=');
        if (!terms.at)
            return slab_fail(err, SLAB_ERR_ARGUMENT, "'%.*s' does not have the form name=values",
                             SLAB_STRVIEW_ARGS(name));
        slab_value value = {.kind = SLAB_VALUE_TEXT, .text = {terms.at, terms.size}};
        slab_indexer *indexer = &plan->indexers[plan->count++];
        *indexer = (slab_indexer){.name = slab_arena_dup(arena, name.at, name.size),
                                  .by_value = by_value,
                                  .kind = SLAB_INDEXER_TEXT,
                                  .values = slab_arena_dup(arena, &value, sizeof value),
                                  .count = 1};
        if (!indexer->name || !indexer->values) return slab_fail_memory(err);
    }
    return SLAB_OK;
}

static slab_status add_indexers(slab_select_plan *plan, const slab_selector *s, slab_error *err)
{
    if ((s->indexer_count && !s->indexers) || (s->isel_count && !s->isel) ||
        (s->sel_count && !s->sel))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a list of selections is null");
    size_t count = s->indexer_count + s->isel_count + s->sel_count;
    plan->indexers = slab_arena_alloc(plan->scope.arena, count, sizeof *plan->indexers);
    plan->bindings = slab_arena_alloc(plan->scope.arena, count, sizeof *plan->bindings);
    plan->used = slab_arena_alloc(plan->scope.arena, count, sizeof *plan->used);
    if (!plan->indexers || !plan->bindings || !plan->used) return slab_fail_memory(err);
    for (size_t i = 0; i < s->indexer_count; i++) {
        SLAB_TRY(slab_select_indexer_check(&s->indexers[i], err));
        plan->indexers[plan->count++] = s->indexers[i];
    }
    SLAB_TRY(add_texts(plan, s->isel, s->isel_count, false, err));
    return add_texts(plan, s->sel, s->sel_count, true, err);
}

static slab_status set_method(slab_select_scope *scope, const slab_selector *selector,
                              slab_error *err)
{
    static const char *const names[] = {[SLAB_LOOKUP_NEAREST] = "nearest",
                                        [SLAB_LOOKUP_PAD] = "pad ffill",
                                        [SLAB_LOOKUP_BACKFILL] = "backfill bfill"};
    for (slab_lookup_method method = 1; selector->method && method < SLAB_COUNT(names); method++)
        if (slab_strview_among(slab_strview_of(selector->method), names[method]))
            scope->method = method;
    if (selector->method && !scope->method)
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "the method must be nearest, pad or backfill, not '%.100s'",
                         selector->method);
    scope->tolerance = selector->tolerance;
    if (scope->tolerance.kind == SLAB_VALUE_NONE) return SLAB_OK;
    double number = -1;
    __int128 length = -1;
    bool is_number = slab_value_real(&scope->tolerance, &number);
    if (is_number ? number < 0 : !slab_value_duration(&scope->tolerance, &length) || length < 0)
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "the tolerance must be a number or a duration such as 3h, not below zero");
    bool points = selector->points_csv || selector->point_column_count;
    if (scope->method || (points && is_number)) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_ARGUMENT, "a tolerance needs a method, such as nearest");
}

slab_status slab_select_plan_new(const slab_engine *engine, const slab_manifest *manifest,
                                 const slab_selector *selector, const slab_var *const *vars,
                                 size_t var_count, slab_arena *arena, slab_select_plan **out,
                                 slab_error *err)
{
    slab_select_plan *plan = *out = slab_arena_alloc(arena, 1, sizeof *plan);
    if (!plan) return slab_fail_memory(err);
    slab_select_scope *scope = &plan->scope;
    *scope = (slab_select_scope){.engine = engine, .manifest = manifest, .arena = arena};
    SLAB_TRY(set_method(scope, selector, err));
    SLAB_TRY(add_indexers(plan, selector, err));
    SLAB_TRY(slab_point_axis_from_table(&plan->point_axis, scope, selector, vars, var_count, err));
    return slab_point_axis_from_indexers(&plan->point_axis, scope, plan->indexers, &plan->count,
                                         vars, var_count, err);
}

/* Keeps of `all` the positions that `other` has too. */
static slab_status intersect(slab_select_taken *all, const slab_select_taken *other, int64_t length,
                             slab_arena *arena, slab_error *err)
{
    bool *marks = slab_calloc((size_t)length, sizeof *marks);
    if (!marks) return slab_fail_memory(err);
    for (int64_t i = 0; i < other->index.count; i++)
        marks[slab_positions_at(&other->index, i)] = true;
    slab_positions both = {0};
    slab_status rc = SLAB_OK;
    for (int64_t i = 0; i < all->index.count && rc == SLAB_OK; i++) {
        int64_t position = slab_positions_at(&all->index, i);
        if (marks[position]) rc = slab_positions_add(&both, position, err);
    }
    slab_free(marks);
    all->dropped = (all->dropped || other->dropped) && both.count == 1;
    if (other->turns) {
        all->longitude = other->longitude;
        all->turns = other->turns;
    }
    if (rc == SLAB_OK) rc = slab_positions_to_index(&both, arena, &all->index, err);
    slab_free(both.items);
    return rc;
}

static slab_status check_distinct(const slab_select_plan *plan, size_t number, slab_error *err)
{
    const slab_select_binding *own = &plan->bindings[number];
    for (size_t i = 0; i < number; i++)
        if (strcmp(plan->indexers[i].name, own->indexer->name) == 0)
            return slab_fail(err, SLAB_ERR_ARGUMENT, "dimension '%.200s' is selected twice",
                             own->dim);
    return SLAB_OK;
}

/* Several indexers along one dimension take what all of them do, in the order of the first that is
 * not of a field of dates. */
static slab_status resolve(slab_select_plan *plan, resolved *out, slab_error *err)
{
    bool first = true;
    for (size_t turn = 0; turn < 2 * plan->count; turn++) {
        size_t number = turn % plan->count;
        const slab_select_binding *binding = &plan->bindings[number];
        if (binding->by_field != (turn >= plan->count) || strcmp(binding->dim, out->dim) != 0)
            continue;
        slab_select_taken own;
        SLAB_TRY(check_distinct(plan, number, err));
        SLAB_TRY(slab_select_indexer_resolve(&plan->scope, binding, out->length,
                                             first ? &out->taken : &own, err));
        if (!first) SLAB_TRY(intersect(&out->taken, &own, out->length, plan->scope.arena, err));
        if (!first && out->taken.index.count == 0)
            return slab_fail(err, SLAB_ERR_INDEX,
                             "nothing along '%.200s' matches both '%.200s' and the rest", out->dim,
                             binding->indexer->name);
        plan->used[number] = true;
        first = false;
    }
    return SLAB_OK;
}

static bool in_one_group(const slab_var *a, const slab_var *b)
{
    size_t size = (size_t)(slab_var_base(a) - a->name);
    return b->name + size == slab_var_base(b) && memcmp(a->name, b->name, size) == 0;
}

/* `*out` is NULL if no indexer is bound to the dimension. */
static slab_status taken_along(slab_select_plan *plan, const slab_var *var, const char *dim,
                               int64_t length, const slab_select_taken **out, slab_error *err)
{
    bool bound = false;
    *out = NULL;
    for (size_t i = 0; i < plan->count; i++) bound |= strcmp(plan->bindings[i].dim, dim) == 0;
    if (!bound) return SLAB_OK;
    /* A group's variables come together, so the search ends at another group. */
    for (const resolved *r = plan->resolved; r && in_one_group(r->var, var); r = r->next) {
        if (r->length != length || strcmp(r->dim, dim) != 0) continue;
        *out = &r->taken;
        return SLAB_OK;
    }
    resolved *made = slab_arena_alloc(plan->scope.arena, 1, sizeof *made);
    if (!made) return slab_fail_memory(err);
    *made = (resolved){.var = var, .dim = dim, .length = length, .next = plan->resolved};
    SLAB_TRY(resolve(plan, made, err));
    plan->resolved = made;
    *out = &made->taken;
    return SLAB_OK;
}

slab_status slab_select_apply(slab_select_plan *plan, const slab_var *var, slab_select_result *out,
                              slab_error *err)
{
    const slab_select_scope *scope = &plan->scope;
    bool selected[SLAB_MAX_RANK] = {0}, by_points;
    *out = (slab_select_result){.var = var};
    for (size_t i = 0; i < plan->count; i++)
        slab_select_indexer_bind(scope->manifest, var, &plan->indexers[i], &plan->bindings[i]);
    for (int axis = 0; axis < var->rank; axis++) {
        char room[16];
        const char *dim = slab_var_dim(var, axis, room);
        if (!var->dims && !(dim = slab_arena_strdup(scope->arena, dim)))
            return slab_fail_memory(err);
        const slab_select_taken *taken = NULL;
        if (var != plan->point_axis.names)
            SLAB_TRY(taken_along(plan, var, dim, var->shape[axis], &taken, err));
        out->index[axis] =
            taken ? taken->index : (slab_index){.step = 1, .count = var->shape[axis]};
        out->dims[axis] = taken && taken->dropped ? NULL : dim;
        selected[axis] = taken != NULL;
        if (taken && out->var == var)
            SLAB_TRY(slab_select_shift(scope, taken, var, axis, &out->var, err));
    }
    SLAB_TRY(slab_point_axis_apply(&plan->point_axis, scope, var, selected, out->index, out->dims,
                                   &by_points, err));
    plan->points_used |= by_points;
    return SLAB_OK;
}

static slab_status refuse_name(const slab_manifest *manifest, const char *name,
                               const slab_var *only, slab_error *err)
{
    const slab_var *named = slab_manifest_find(manifest, name);
    if (named && slab_var_label_rank(named) > 1)
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "'%s' has %d dimensions; select those with isel, or select places with "
                         "points, or a latitude and a longitude with the method nearest",
                         named->name, named->rank);
    if (!only)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "no variable has a dimension \"%.200s\"", name);
    slab_buf dims = {0};
    for (int axis = 0; axis < only->rank; axis++) {
        char room[16];
        slab_buf_printf(&dims, "%s%s", axis ? ", " : "", slab_var_dim(only, axis, room));
    }
    slab_error_set(err, SLAB_ERR_ARGUMENT, "array '%s' has no dimension '%.200s'; it has (%s)",
                   only->name, name, dims.data ? dims.data : "");
    slab_buf_release(&dims);
    return SLAB_ERR_ARGUMENT;
}

slab_status slab_select_check_used(const slab_select_plan *plan, const slab_var *only,
                                   slab_error *err)
{
    for (size_t i = 0; i < plan->count; i++)
        if (!plan->used[i])
            return refuse_name(plan->scope.manifest, plan->indexers[i].name, only, err);
    if (plan->points_used || !plan->point_axis.points.count) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_ARGUMENT,
                     "nothing that is selected has a latitude or a longitude, for the points");
}

const slab_var *slab_select_point_names(const slab_select_plan *plan)
{
    return plan->point_axis.names;
}
