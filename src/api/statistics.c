/* Reducing all the variables of a dataset, into one that describes itself by the CF conventions. */
#include "api/statistics_time.h"
#include "api/statistics_weights.h"
#include "base/dtype.h"
#include "base/mem.h"
#include "base/system.h"
#include "cf/links.h"
#include "cf/time.h"
#include "cf/values.h"
#include "manifest/attrs.h"
#include "scan/subset_view.h"

#include <math.h>
#include <string.h>

#define F8 SLAB_DTYPE(FLOAT, 8)
#define MAX_STATISTICS 8

typedef struct statistics_ctx {
    slab_dataset *dataset;
    const slab_engine *engine;
    slab_statistics_options options;
    slab_arena arena;
    slab_subset subset;
    slab_statistics_time time;
    slab_builder *builder;
    slab_buf *plans; /* for a dry run */
} statistics_ctx;

static uint32_t reduced_axes(const statistics_ctx *s, const slab_subset_var *taken)
{
    uint32_t axes = 0;
    for (int axis = 0; axis < taken->rank; axis++)
        axes |= (uint32_t)slab_statistics_reduce_dim(&s->options, taken->dims[axis]) << axis;
    return axes;
}

static slab_status check_dims(statistics_ctx *s, slab_error *err)
{
    for (size_t i = 0; i < s->options.dim_count; i++) {
        const char *known = "";
        bool found = false;
        for (const slab_subset_var *taken = s->subset.vars;
             known && taken < s->subset.vars + s->subset.var_count; taken++) {
            for (int axis = 0; known && axis < taken->rank; axis++) {
                found |= strcmp(taken->dims[axis], s->options.dims[i]) == 0;
                const char *item = slab_arena_sprintf(&s->arena, " %s,", taken->dims[axis]);
                if (!item || !strstr(known, item))
                    known = item ? slab_arena_sprintf(&s->arena, "%s%s", known, item) : NULL;
            }
        }
        if (!known) return slab_fail_memory(err);
        if (!found)
            return slab_fail(err, SLAB_ERR_ARGUMENT, "there is no dimension '%s'; there are:%.*s",
                             s->options.dims[i], (int)strlen(known) - !!*known, known);
    }
    return SLAB_OK;
}

/* Gives for each axis of a request's result 1 or its length, as `other` spans it. False unless the
 * variable has all of those dimensions, in their order. `places` numbers the subset's axes so. */
static bool broadcast(const slab_subset_var *taken, const int *places, const slab_subset_var *other,
                      int64_t *shape)
{
    int next = 0;
    for (int axis = 0; axis < SLAB_MAX_RANK; axis++) shape[axis] = 1;
    for (int axis = 0; axis < taken->rank && next < other->rank; axis++)
        if (strcmp(taken->dims[axis], other->dims[next]) == 0)
            shape[places[axis]] = other->shape[next++];
    return next == other->rank;
}

static bool is_kept(const statistics_ctx *s, const char *name, size_t size)
{
    for (const slab_subset_var *taken = s->subset.vars;
         taken < s->subset.vars + s->subset.var_count; taken++)
        if (strlen(slab_var_base(taken->var)) == size &&
            memcmp(slab_var_base(taken->var), name, size) == 0)
            return !reduced_axes(s, taken);
    return false;
}

static slab_status set_text(statistics_ctx *s, slab_attrs *attrs, const char *name, slab_buf *text,
                            slab_error *err)
{
    const char *copy =
        text->failed ? NULL : slab_arena_strdup(&s->arena, text->size ? text->data + 1 : "");
    slab_buf_release(text);
    if (!copy) return slab_fail_memory(err);
    return *copy ? slab_attrs_set(&s->arena, attrs, slab_attr_of_text(name, copy), err)
                 : slab_attrs_remove(&s->arena, attrs, name, err);
}

static slab_status describe(statistics_ctx *s, const slab_subset_var *taken, const char *statistic,
                            bool timed, slab_attrs *attrs, slab_error *err)
{
    static const char *const methods[][2] = {
        {"var", "variance"}, {"std", "standard_deviation"}, {"min", "minimum"}, {"max", "maximum"}};
    const char *method = statistic, *before = slab_attrs_text(taken->var->attrs, "cell_methods");
    for (size_t i = 0; i < SLAB_COUNT(methods); i++)
        if (strcmp(statistic, methods[i][0]) == 0) method = methods[i][1];
    SLAB_TRY(slab_attrs_decoded(&s->arena, taken->var, true, attrs, err));
    slab_cf_links measures = slab_cf_links_of(taken->var->attrs, SLAB_CF_LINK_CELL_MEASURES);
    while (slab_cf_links_next(&measures))
        if (slab_cf_link_find(s->subset.manifest, taken->var->name, measures.name, measures.size) &&
            !is_kept(s, measures.name, measures.size))
            SLAB_TRY(slab_attrs_remove(&s->arena, attrs, "cell_measures", err));
    slab_buf text = {0};
    if (before) slab_buf_printf(&text, " %s", before);
    for (int axis = 0; axis < taken->rank; axis++)
        if (reduced_axes(s, taken) >> axis & 1) slab_buf_printf(&text, " %s:", taken->dims[axis]);
    slab_buf_printf(&text, " %s", method);
    SLAB_TRY(set_text(s, attrs, "cell_methods", &text, err));

    const char *names = slab_attrs_text(*attrs, "coordinates"),
               *units = slab_attrs_text(*attrs, "units");
    for (size_t size; names && (size = strcspn(names += strspn(names, " "), " ")); names += size)
        if (is_kept(s, names, size)) slab_buf_printf(&text, " %.*s", (int)size, names);
    if (timed && !s->time.groups.edges) slab_buf_printf(&text, " %s", s->time.dim);
    if (strcmp(statistic, "quantile") == 0 && s->options.q_count == 1)
        slab_buf_text(&text, " quantile");
    SLAB_TRY(set_text(s, attrs, "coordinates", &text, err));
    if (strcmp(statistic, "count") == 0)
        slab_buf_text(&text, " 1");
    else if (units)
        slab_buf_printf(&text, strcmp(statistic, "var") == 0 ? " (%s)2" : " %s", units);
    return set_text(s, attrs, "units", &text, err);
}

/* Makes room for one statistic of a variable, and describes it. */
static slab_status lay_out(statistics_ctx *s, const slab_subset_var *taken, bool timed,
                           slab_statistic *statistic, slab_array_spec *spec, slab_error *err)
{
    int64_t *shape = slab_arena_alloc(&s->arena, SLAB_MAX_RANK + 2, sizeof *shape), bytes;
    const char **dims = (const char **)slab_arena_alloc(&s->arena, SLAB_MAX_RANK + 2, sizeof *dims);
    const slab_var *var = taken->var;
    const char *name = *var->name ? var->name : "data";
    *spec = (slab_array_spec){sizeof *spec,
                              s->options.statistic_count > 1
                                  ? slab_arena_sprintf(&s->arena, "%s_%s", name, statistic->name)
                                  : name,
                              0, shape, .dims = dims};
    if (!shape || !dims || !spec->name) return slab_fail_memory(err);
    if (strcmp(statistic->name, "quantile") == 0 && s->options.q_count > 1) {
        dims[0] = "quantile";
        shape[spec->rank++] = (int64_t)s->options.q_count;
    }
    if (timed && s->time.groups.labels) {
        dims[spec->rank] = s->time.group_dim;
        shape[spec->rank++] = s->time.groups.count;
    }
    for (int axis = 0; axis < taken->rank; axis++) {
        if (reduced_axes(s, taken) >> axis & 1) continue;
        dims[spec->rank] = taken->dims[axis];
        shape[spec->rank++] = taken->shape[axis];
    }
    slab_dtype decoded = var->decode ? var->decode->type : var->type;
    bool single = decoded.kind == SLAB_KIND_FLOAT && decoded.size <= 4 &&
                  strcmp(statistic->name, "quantile") != 0;
    statistic->dtype = strcmp(statistic->name, "count") == 0 && !s->time.groups.edges
                           ? SLAB_DTYPE(INT, 8)
                       : single && strcmp(statistic->name, "count") != 0 ? SLAB_DTYPE(FLOAT, 4)
                                                                         : F8;
    if (!slab_product(shape, spec->rank, statistic->dtype.size, &bytes))
        return slab_fail(err, SLAB_ERR_BUDGET, "the result for '%s' is too large", name);
    statistic->out_size = (size_t)bytes;
    SLAB_TRY(describe(s, taken, statistic->name, timed, &spec->attrs, err));
    if (statistic->dtype.kind != SLAB_KIND_FLOAT) return SLAB_OK;
    static const double nan = NAN;
    return slab_attrs_set(&s->arena, &spec->attrs,
                          (slab_attr){"_FillValue", SLAB_ATTR_VALUES, F8, false, 1, &nan}, err);
}

static slab_status compute(statistics_ctx *s, const slab_reduction *reduction,
                           slab_statistic *statistics, const slab_array_spec *specs,
                           slab_error *err)
{
    slab_reduce_cost cost = {.struct_size = sizeof cost};
    SLAB_TRY(slab_reduce_explain(reduction, &cost, err));
    if (s->plans) {
        slab_buf_printf(s->plans, "%s: %s in %.1f passes (%s), scratch %s, result %s\n",
                        reduction->request->array->var->name, slab_format_size(cost.bytes).text,
                        cost.passes, cost.method, slab_format_size(cost.scratch).text,
                        slab_format_size(cost.result).text);
        return slab_buf_status(s->plans, err);
    }
    slab_status rc = SLAB_OK;
    for (size_t i = 0; i < reduction->statistic_count; i++)
        if (!(statistics[i].out = slab_malloc(statistics[i].out_size))) rc = slab_fail_memory(err);
    if (rc == SLAB_OK) rc = slab_reduce(reduction, err);
    for (size_t i = 0; i < reduction->statistic_count; i++) {
        if (rc == SLAB_OK)
            rc = slab_builder_add_values(s->builder, &specs[i], statistics[i].dtype,
                                         statistics[i].out, err);
        slab_free(statistics[i].out);
    }
    return rc;
}

/* A series that has no latitude weighs the same throughout. */
static slab_status weigh(statistics_ctx *s, const slab_subset_var *taken, const int *places,
                         int64_t *shape, const double **out, slab_error *err)
{
    const char *name = s->options.weights;
    const slab_subset_var *weights;
    SLAB_TRY(slab_statistics_weights_for(&s->subset, name, taken, &weights, err));
    if (!weights && taken->rank == 1 && s->time.dim && strcmp(taken->dims[0], s->time.dim) == 0)
        return SLAB_OK;
    if (!weights)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "weights: there is no latitude for '%s'",
                         taken->var->name);
    double *values;
    int64_t own[SLAB_MAX_RANK];
    SLAB_TRY(slab_statistics_weights_read(s->engine, &s->subset, name, weights, taken, &s->arena,
                                          &values, own, err));
    for (int axis = 0; axis < SLAB_MAX_RANK; axis++) shape[axis] = 1;
    for (int axis = 0; axis < taken->rank; axis++) shape[places[axis]] = own[axis];
    *out = values;
    return SLAB_OK;
}

/* xarray stores a missing duration as the least integer, and no attribute says so. */
static slab_var with_durations_masked(const slab_var *var, slab_unpack *room)
{
    slab_var masked = *var;
    if (var->decode || !slab_dtype_equal(var->type, SLAB_DTYPE(INT, 8)) ||
        !slab_var_is_time(var, NULL))
        return masked;
    *room = (slab_unpack){.type = F8, .mask_count = 1, .masks = {(double)INT64_MIN}};
    masked.decode = room;
    return masked;
}

static slab_status reduce_var(statistics_ctx *s, const slab_subset_var *taken, slab_error *err)
{
    const slab_statistics_options *o = &s->options;
    slab_array array;
    slab_unpack unpack;
    slab_var var = with_durations_masked(taken->var, &unpack);
    SLAB_TRY(slab_array_init(&array, s->dataset, &var, &s->arena, err));
    slab_request request = {sizeof request, &array, taken->index, .decode = true};
    slab_statistic statistics[MAX_STATISTICS];
    slab_array_spec specs[MAX_STATISTICS];
    slab_reduction reduction = {sizeof reduction,
                                &request,
                                NULL,
                                statistics,
                                o->statistic_count,
                                .ddof = o->ddof,
                                .q = o->q,
                                .q_count = o->q_count,
                                .method = o->method,
                                .progress = o->progress,
                                .progress_arg = o->progress_arg};
    /* A request keeps the axes that the selection drops, but only one of those that are pointwise.
     */
    int places[SLAB_MAX_RANK] = {0};
    for (int axis = 0, own = 0, place = 0, points = 0; axis < taken->var->rank; axis++) {
        if (own < taken->rank && taken->axes[own] == axis) {
            reduction.axes |= (reduced_axes(s, taken) >> own & 1) << place;
            places[own++] = place;
        }
        place += !(taken->index[axis].pointwise && points++);
    }
    int64_t label_shape[SLAB_MAX_RANK], weight_shape[SLAB_MAX_RANK];
    bool timed = s->time.coordinate && broadcast(taken, places, s->time.coordinate, label_shape);
    for (int axis = 0; timed && axis < taken->rank; axis++)
        if (strcmp(taken->dims[axis], s->time.dim) == 0) reduction.window_axis = places[axis];
    if (timed) {
        reduction.labels = s->time.groups.labels;
        reduction.label_shape = label_shape;
        reduction.group_count = s->time.groups.count;
        reduction.window = o->window;
    }
    reduction.weight_shape = weight_shape;
    if (o->weights) SLAB_TRY(weigh(s, taken, places, weight_shape, &reduction.weights, err));
    for (size_t i = 0; i < o->statistic_count; i++) {
        statistics[i] = (slab_statistic){.name = o->statistics[i]};
        SLAB_TRY(lay_out(s, taken, timed, &statistics[i], &specs[i], err));
    }
    return compute(s, &reduction, statistics, specs, err);
}

static slab_status copy_var(statistics_ctx *s, const slab_subset_var *taken, slab_error *err)
{
    const slab_var *var = taken->var;
    slab_scan_view view;
    slab_scan_view_of_subset(&view, s->subset.manifest, taken, false);
    slab_box all = slab_box_of_shape(view.shape, view.rank);
    void *values =
        slab_arena_alloc(&s->arena, (size_t)slab_volume(all.size, all.rank), view.type.size);
    if (!values) return slab_fail_memory(err);
    SLAB_TRY(slab_scan_view_read(s->engine, &view, &all, values, err));
    slab_array_spec spec = {sizeof spec,  var->name,   taken->rank,
                            taken->shape, taken->dims, .attrs = var->attrs};
    slab_status rc = slab_builder_add_values(s->builder, &spec, var->type, values, err);
    if (slab_dtype_is_variable(var->type))
        slab_strings_free(values, (size_t)slab_volume(taken->shape, taken->rank));
    return rc;
}

static slab_status leave_out(const statistics_ctx *s, const slab_var *var, slab_error *err)
{
    for (size_t i = 0; i < s->options.variable_count; i++)
        if (strcmp(s->options.variables[i], var->name) == 0)
            return slab_fail(err, SLAB_ERR_ARGUMENT, "'%s' holds no numbers to reduce", var->name);
    slab_warn(&s->engine->warner, "'%s' holds no numbers to reduce, and is left out", var->name);
    return SLAB_OK;
}

static slab_status make_subset(statistics_ctx *s, slab_error *err)
{
    slab_statistics_options *o = &s->options;
    slab_selector selector = {.struct_size = sizeof selector};
    SLAB_TRY(slab_struct_import(&selector, sizeof selector, o->selector, err));
    const char **names =
        (const char **)slab_arena_alloc(&s->arena, o->variable_count + 1, sizeof *names);
    if (!names) return slab_fail_memory(err);
    size_t count = 0;
    for (; count < o->variable_count; count++) names[count] = o->variables[count];
    if (count && o->weights && strcmp(o->weights, "coslat") != 0) names[count++] = o->weights;
    return slab_subset_make(s->engine, s->dataset->manifest, names, count, &selector, &s->arena,
                            &s->subset, err);
}

static slab_status run(statistics_ctx *s, slab_error *err)
{
    const slab_statistics_options *o = &s->options;
    if (!o->statistic_count || o->statistic_count > MAX_STATISTICS)
        return slab_fail(
            err, SLAB_ERR_ARGUMENT,
            "name some of the statistics count, sum, mean, var, std, min, max and quantile");
    SLAB_TRY(slab_context_engine(s->dataset->context, &s->engine, err));
    SLAB_TRY(make_subset(s, err));
    SLAB_TRY(check_dims(s, err));
    SLAB_TRY(slab_statistics_time_init(&s->time, s->engine, &s->subset, o, &s->arena, err));
    SLAB_TRY(slab_builder_new(s->dataset->context, s->dataset, &s->builder, err));
    for (size_t i = 0; i < s->subset.group_count; i++)
        SLAB_TRY(slab_builder_add_group(
            s->builder, &(slab_group){s->subset.groups[i].name, s->subset.groups[i].attrs, NULL, 0},
            err));
    SLAB_TRY(slab_statistics_time_add(&s->time, s->builder, &s->arena, err));
    if (o->q_count) {
        slab_array_spec spec = {sizeof spec, "quantile", o->q_count > 1,
                                &(int64_t){(int64_t)o->q_count},
                                .dims = &(const char *){"quantile"}};
        SLAB_TRY(slab_builder_add_values(s->builder, &spec, F8, o->q, err));
    }
    bool any = false;
    for (const slab_subset_var *taken = s->subset.vars;
         taken < s->subset.vars + s->subset.var_count; taken++) {
        if (!reduced_axes(s, taken) && !s->plans) SLAB_TRY(copy_var(s, taken, err));
        if (!reduced_axes(s, taken) || taken->coordinate ||
            slab_statistics_is_weights(o->weights, taken))
            continue;
        if (!slab_dtype_is_number(taken->var->type) || slab_var_is_dated(taken->var, NULL)) {
            SLAB_TRY(leave_out(s, taken->var, err));
            continue;
        }
        SLAB_TRY(reduce_var(s, taken, err));
        any = true;
    }
    return any ? SLAB_OK
               : slab_fail(err, SLAB_ERR_ARGUMENT,
                           "no variable has numbers along the dimensions to reduce");
}

void slab_statistics_options_init(slab_statistics_options *options, size_t size)
{
    memset(options, 0, size);
    options->struct_size = size;
}

static slab_status reduce_dataset(slab_dataset *dataset, const slab_statistics_options *options,
                                  slab_dataset **out, slab_buf *plans, slab_error *err)
{
    statistics_ctx s = {
        .dataset = dataset, .options.struct_size = sizeof s.options, .plans = plans};
    if (!dataset || !(out || plans))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a dataset and `out` are needed");
    slab_status rc = slab_struct_import(&s.options, sizeof s.options, options, err);
    if (rc == SLAB_OK) rc = run(&s, err);
    if (rc == SLAB_OK && out) rc = slab_builder_finish(s.builder, out, err);
    slab_builder_free(s.builder);
    slab_arena_release(&s.arena);
    return rc;
}

slab_status slab_statistics(slab_dataset *dataset, const slab_statistics_options *options,
                            slab_dataset **out, slab_error *err)
{
    return reduce_dataset(dataset, options, out, NULL, err);
}

slab_status slab_statistics_explain(slab_dataset *dataset, const slab_statistics_options *options,
                                    char **out, slab_error *err)
{
    slab_buf plans = {0};
    slab_status rc = reduce_dataset(dataset, options, NULL, out ? &plans : NULL, err);
    if (rc != SLAB_OK) slab_buf_release(&plans);
    if (out) *out = plans.data;
    return rc;
}
