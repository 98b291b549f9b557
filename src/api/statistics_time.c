#include "api/statistics_time.h"

#include "base/choice.h"
#include "base/dtype.h"
#include "cf/bounds.h"
#include "cf/instants.h"
#include "cf/time.h"
#include "cf/values.h"
#include "manifest/attrs.h"
#include "scan/subset_view.h"

#include <string.h>

#define F8 SLAB_DTYPE(FLOAT, 8)

bool slab_statistics_reduce_dim(const slab_statistics_options *options, const char *dim)
{
    for (size_t i = 0; i < options->dim_count; i++)
        if (strcmp(options->dims[i], dim) == 0) return true;
    return !options->dim_count;
}

static slab_status read_times(const slab_engine *engine, const slab_subset *subset,
                              const slab_subset_var *taken, slab_arena *arena, slab_instant **out,
                              size_t *count, slab_error *err)
{
    slab_scan_view view;
    slab_time_frame frame;
    SLAB_TRY(slab_var_dated_frame(taken->var, slab_cf_bounds_parent(subset->manifest, taken->var),
                                  &frame, err));
    slab_scan_view_of_subset(&view, subset->manifest, taken, false);
    slab_box all = slab_box_of_shape(view.shape, view.rank);
    *count = (size_t)slab_volume(all.size, all.rank);
    void *values = slab_arena_alloc(arena, *count, view.type.size);
    if (!values || !(*out = slab_arena_alloc(arena, *count, sizeof **out)))
        return slab_fail_memory(err);
    SLAB_TRY(slab_scan_view_read(engine, &view, &all, values, err));
    for (size_t i = 0; i < *count; i++)
        if (!slab_time_at(taken->var, &frame, values, i, *out + i))
            return slab_fail(err, SLAB_ERR_FORMAT, "a time of '%s' is missing", taken->var->name);
    return *count ? SLAB_OK : slab_fail(err, SLAB_ERR_ARGUMENT, "no time is selected");
}

static void widen(slab_instant ends[2], const slab_instant *times, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (times[i] < ends[0]) ends[0] = times[i];
        if (times[i] > ends[1]) ends[1] = times[i];
    }
}

static slab_status group(slab_statistics_time *time, const slab_statistics_options *options,
                         const slab_instant *times, size_t count, slab_arena *arena,
                         slab_error *err)
{
    time->group_dim = time->dim;
    if (options->resample)
        return slab_time_groups_every(time->frame.calendar, times, count, options->resample, arena,
                                      &time->groups, err);
    if (!options->by) return SLAB_OK;
    const char *fields[SLAB_FIELD_COUNT + 1] = {0};
    int field;
    memcpy((void *)fields, (const void *)slab_calendar_field_names,
           sizeof slab_calendar_field_names);
    size_t size = strlen(time->dim);
    if (strncmp(options->by, time->dim, size) != 0 || options->by[size] != '.')
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "by must be a field of the dates, such as %s.month, not '%s'", time->dim,
                         options->by);
    SLAB_TRY(slab_choose("the field in by", options->by + size + 1, fields, &field, err));
    time->group_dim = fields[field];
    return slab_time_groups_by(time->frame.calendar, times, count, (slab_calendar_field)field,
                               arena, &time->groups, err);
}

static bool is_reduced_time(const slab_statistics_options *options, const slab_subset_var *taken,
                            slab_time_frame *frame)
{
    return taken->rank == 1 && slab_var_is_index(taken->var) &&
           slab_statistics_reduce_dim(options, taken->dims[0]) &&
           slab_var_frame(taken->var, NULL, frame) && frame->dated;
}

slab_status slab_statistics_time_init(slab_statistics_time *time, const slab_engine *engine,
                                      const slab_subset *subset,
                                      const slab_statistics_options *options, slab_arena *arena,
                                      slab_error *err)
{
    const slab_subset_var *end = subset->vars + subset->var_count, *taken = subset->vars;
    *time = (slab_statistics_time){0};
    if (options->by && options->resample)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "by and resample exclude each other");
    while (taken < end && !is_reduced_time(options, taken, &time->frame)) taken++;
    for (const slab_subset_var *other = taken; other < end; other++) {
        slab_time_frame frame;
        if ((options->by || options->resample || options->window > 1) && other != taken &&
            is_reduced_time(options, other, &frame))
            return slab_fail(err, SLAB_ERR_ARGUMENT,
                             "by, resample and window take one dimension of dates, and both '%s' "
                             "and '%s' are reduced; name one",
                             taken->var->name, other->var->name);
    }
    if (taken == end)
        return options->by || options->resample || options->window > 1
                   ? slab_fail(
                         err, SLAB_ERR_ARGUMENT,
                         "by, resample and window need a dimension of dates among those reduced")
                   : SLAB_OK;
    time->coordinate = taken;
    time->dim = taken->dims[0];
    slab_instant *times;
    size_t count;
    SLAB_TRY(read_times(engine, subset, taken, arena, &times, &count, err));
    time->ends[0] = time->ends[1] = times[0];
    widen(time->ends, times, count);
    SLAB_TRY(group(time, options, times, count, arena, err));
    for (taken = subset->vars; taken < end; taken++) {
        if (slab_cf_bounds_parent(subset->manifest, taken->var) != time->coordinate->var) continue;
        SLAB_TRY(read_times(engine, subset, taken, arena, &times, &count, err));
        widen(time->ends, times, count);
    }
    return SLAB_OK;
}

static slab_status add_fields(const slab_statistics_time *time, slab_builder *builder,
                              slab_error *err)
{
    const slab_time_groups *groups = &time->groups;
    slab_array_spec spec = {sizeof spec, time->group_dim, 1, &groups->count,
                            .dims = &time->group_dim};
    if (strcmp(time->group_dim, slab_calendar_field_names[SLAB_FIELD_SEASON]) != 0)
        return slab_builder_add_values(builder, &spec, SLAB_DTYPE(INT, 8), groups->fields, err);
    slab_string names[4];
    for (int64_t i = 0; i < groups->count; i++)
        names[i] = (slab_string){(char *)slab_calendar_seasons[groups->fields[i]], 3};
    return slab_builder_add_values(builder, &spec, SLAB_DTYPE_STRING, names, err);
}

static slab_status time_attrs(const slab_statistics_time *time, const char *bounds,
                              slab_arena *arena, slab_attrs *attrs, slab_error *err)
{
    char epoch[64];
    slab_instant_format(time->frame.calendar, time->frame.epoch, epoch);
    const slab_var *var = time->coordinate->var;
    const char *units = slab_arena_sprintf(arena, "days since %s", epoch);
    if (!units) return slab_fail_memory(err);
    SLAB_TRY(slab_attrs_decoded(arena, var, true, attrs, err));
    SLAB_TRY(slab_attrs_remove(arena, attrs, "climatology", err));
    if (!slab_dtype_is_number(var->type)) {
        SLAB_TRY(slab_attrs_set(arena, attrs, slab_attr_of_text("units", units), err));
        SLAB_TRY(slab_attrs_set(
            arena, attrs, slab_attr_of_text("calendar", slab_calendar_name(time->frame.calendar)),
            err));
    }
    return slab_attrs_set(arena, attrs, slab_attr_of_text("bounds", bounds), err);
}

slab_status slab_statistics_time_add(const slab_statistics_time *time, slab_builder *builder,
                                     slab_arena *arena, slab_error *err)
{
    if (!time->coordinate) return SLAB_OK;
    if (time->groups.fields) SLAB_TRY(add_fields(time, builder, err));
    bool periods = time->groups.edges;
    const slab_instant *edges = periods ? time->groups.edges : time->ends;
    int64_t count = periods ? time->groups.count : 1, shape[] = {count, 2};
    double *values = slab_arena_alloc(arena, 3 * (size_t)count, sizeof *values);
    const char *name = time->coordinate->var->name, *dims[] = {time->dim, "bnds"};
    const char *bounds = slab_arena_sprintf(arena, "%s_bnds", name);
    if (!values || !bounds) return slab_fail_memory(err);
    double unit =
        (double)(slab_dtype_is_number(time->coordinate->var->type) ? time->frame.unit : SLAB_DAY);
    for (int64_t i = 0; i < count; i++) {
        slab_instant label = !periods                       ? (edges[0] + edges[1]) / 2
                             : time->groups.labelled_by_end ? edges[i + 1] - SLAB_DAY
                                                            : edges[i];
        values[i] = (double)(label - time->frame.epoch) / unit;
        for (int side = 0; side < 2; side++)
            values[count + 2 * i + side] = (double)(edges[i + side] - time->frame.epoch) / unit;
    }
    slab_array_spec spec = {sizeof spec, name, periods, shape, .dims = dims};
    SLAB_TRY(time_attrs(time, bounds, arena, &spec.attrs, err));
    SLAB_TRY(slab_builder_add_values(builder, &spec, F8, values, err));
    spec = (slab_array_spec){sizeof spec, bounds, periods + 1, shape + !periods,
                             .dims = dims + !periods};
    return slab_builder_add_values(builder, &spec, F8, values + count, err);
}
