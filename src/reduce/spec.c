#include "reduce/spec.h"

#include "base/bytes.h"
#include "base/system.h"

#include <math.h>

const char *const slab_stat_names[SLAB_STAT_KINDS] = {"count", "sum", "mean", "var",
                                                      "std",   "min", "max",  "quantile"};
static const char *const method_names[SLAB_QUANTILE_METHODS] = {"linear", "median_unbiased",
                                                                "lower", "higher", "nearest"};

slab_status slab_reduce_find_name(const char *what, const char *name, const char *const *names,
                                  int count, int *out, slab_error *err)
{
    for (*out = 0; name && *out < count; ++*out)
        if (strcmp(name, names[*out]) == 0) return SLAB_OK;
    slab_buf known = {0};
    for (int i = 0; i < count; i++) slab_buf_printf(&known, "%s%s", i ? ", " : "", names[i]);
    slab_error_set(err, SLAB_ERR_ARGUMENT, "there is no %s '%.100s'; there are: %s", what,
                   name ? name : "", known.data && !known.failed ? known.data : "");
    slab_buf_release(&known);
    return SLAB_ERR_ARGUMENT;
}

slab_box slab_reduce_cells_of(const slab_reduce_spec *spec, const slab_box *box)
{
    slab_box cells = *box;
    for (int axis = 0; axis < spec->rank; axis++)
        if (slab_reduce_is_reduced(spec, axis)) cells.size[axis] = 1;
    return cells;
}

int64_t slab_reduce_cell_strides(const slab_reduce_spec *spec, const int64_t *size,
                                 int64_t *strides)
{
    int64_t count = 1;
    for (int axis = spec->rank; axis-- > 0;) {
        bool kept = !slab_reduce_is_reduced(spec, axis);
        if (strides) strides[axis] = kept ? count : 0;
        if (kept) count *= size[axis];
    }
    return count;
}

int64_t slab_reduce_layers(const slab_reduce_spec *spec, slab_stat stat)
{
    return spec->asked.group_count *
           (stat == SLAB_STAT_QUANTILE ? (int64_t)spec->asked.q_count : 1);
}

static slab_status take_source(slab_reduce_spec *spec, const slab_value_source *source,
                               slab_error *err)
{
    int64_t bytes;
    if (!source->load || source->rank < 0 || source->rank > SLAB_MAX_RANK ||
        (source->rank && !source->shape) || !slab_product(source->shape, source->rank, 8, &bytes))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "the source needs a shape and a function to load");
    spec->source = *source;
    slab_read_chunk *chunk = &spec->chunk;
    *chunk = (slab_read_chunk){.view = {.rank = source->rank, .type = source->dtype},
                               .compressed = source->chunks != NULL};
    for (int axis = 0; axis < source->rank; axis++) {
        int64_t length = chunk->view.shape[axis] = source->shape[axis];
        chunk->shape[axis] =
            SLAB_MAX(source->chunks ? SLAB_MIN(source->chunks[axis], length) : 1, 1);
    }
    chunk->bytes = (double)slab_volume(chunk->shape, source->rank) * source->dtype.size;
    return SLAB_OK;
}

static slab_status check_axes(slab_reduce_spec *spec, slab_error *err)
{
    slab_reduction *asked = &spec->asked;
    int rank = spec->rank = spec->chunk.view.rank;
    memcpy(spec->shape, spec->chunk.view.shape, sizeof spec->shape);
    if ((uint64_t)asked->axes >> rank ||
        (asked->diff && (asked->diff_axis < 0 || asked->diff_axis >= rank)))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "the values have only %d axes", rank);
    if (asked->diff && spec->shape[asked->diff_axis]) spec->shape[asked->diff_axis]--;
    if (asked->window < 0 || asked->window > INT32_MAX)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a window must be from 1 to %d long", INT32_MAX);
    asked->window = SLAB_MAX(asked->window, 1);
    if (asked->window == 1)
        asked->window_axis = -1;
    else if (asked->window_axis < 0 || asked->window_axis >= rank ||
             !slab_reduce_is_reduced(spec, asked->window_axis))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a window must run along an axis that is reduced");
    spec->inner = rank - 1;
    while (spec->inner >= 0 && spec->chunk.view.shape[spec->inner] == 1 &&
           spec->inner != asked->window_axis)
        spec->inner--;
    spec->cells = slab_reduce_cell_strides(spec, spec->shape, NULL);
    return SLAB_OK;
}

/* Of labels or weights: 0 along the axes where they repeat. Sets `*count` to their number. */
static slab_status strides_of(const slab_reduce_spec *spec, const char *what, const int64_t *shape,
                              int64_t *strides, int64_t *count, slab_error *err)
{
    *count = 1;
    for (int axis = spec->rank; axis-- > 0;) {
        if (!shape || (shape[axis] != 1 && shape[axis] != spec->shape[axis]))
            return slab_fail(err, SLAB_ERR_ARGUMENT, "the %s do not fit the values along axis %d",
                             what, axis);
        strides[axis] = shape[axis] == 1 ? 0 : *count;
        *count *= shape[axis];
    }
    return SLAB_OK;
}

static slab_status check_labels(slab_reduce_spec *spec, slab_error *err)
{
    static const int32_t only_group = 0;
    slab_reduction *asked = &spec->asked;
    spec->label_axis = -1;
    spec->label_count = 1;
    if ((spec->grouped = asked->labels != NULL)) {
        SLAB_TRY(strides_of(spec, "labels", asked->label_shape, spec->label_strides,
                            &spec->label_count, err));
    } else {
        asked->labels = &only_group;
        asked->group_count = 1;
    }
    if (asked->group_count < 0 || asked->group_count > INT32_MAX)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "there must be from 0 to %d groups", INT32_MAX);
    int64_t each = asked->window;
    for (int axis = 0; axis < spec->rank; axis++) {
        bool varies = spec->grouped && asked->label_shape[axis] != 1;
        bool reduced = slab_reduce_is_reduced(spec, axis);
        if (varies && !reduced)
            return slab_fail(err, SLAB_ERR_ARGUMENT,
                             "labels may vary only along axes that are reduced");
        if (varies && spec->shape[axis] == spec->label_count) spec->label_axis = axis;
        if (reduced && !varies && !slab_mul(each, spec->shape[axis], &each))
            return slab_fail(err, SLAB_ERR_ARGUMENT, "the window is too long");
    }
    spec->members = slab_arena_alloc(&spec->arena, (size_t)asked->group_count, sizeof(int64_t));
    if (!spec->members) return slab_fail_memory(err);
    for (int64_t i = 0; i < spec->label_count; i++) {
        int32_t group = asked->labels[i];
        if (group < -1 || group >= asked->group_count)
            return slab_fail(err, SLAB_ERR_ARGUMENT, "label %d is not that of a group", group);
        if (group >= 0 && !slab_add(spec->members[group], each, &spec->members[group]))
            return slab_fail(err, SLAB_ERR_ARGUMENT, "the window is too long");
    }
    return SLAB_OK;
}

static slab_status check_weights(slab_reduce_spec *spec, slab_error *err)
{
    const slab_reduction *asked = &spec->asked;
    if (!asked->weights) return SLAB_OK;
    for (int stat = 0; stat < SLAB_STAT_KINDS; stat++) {
        if (spec->wanted[stat] && (stat < SLAB_STAT_SUM || stat > SLAB_STAT_STD))
            return slab_fail(err, SLAB_ERR_ARGUMENT,
                             "weights apply to sum, mean, var and std, not to %s",
                             slab_stat_names[stat]);
    }
    if (asked->ddof != 0 || asked->window > 1)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "weights do not go with ddof or a window");
    int64_t count;
    SLAB_TRY(strides_of(spec, "weights", asked->weight_shape, spec->weight_strides, &count, err));
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(asked->weights[i]))
            return slab_fail(
                err, SLAB_ERR_ARGUMENT,
                "weights must not be missing or infinite; use 0 for what does not count");
        spec->negative_weights |= asked->weights[i] < 0;
    }
    return SLAB_OK;
}

static slab_status check_statistics(slab_reduce_spec *spec, slab_error *err)
{
    const slab_reduction *asked = &spec->asked;
    if (!asked->statistics || !asked->statistic_count)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "no statistic was asked for");
    int found;
    for (const slab_statistic *s = asked->statistics;
         s < asked->statistics + asked->statistic_count; s++) {
        SLAB_TRY(slab_reduce_find_name("statistic", s->name, slab_stat_names, SLAB_STAT_KINDS,
                                       &found, err));
        if (spec->wanted[found])
            return slab_fail(err, SLAB_ERR_ARGUMENT, "%s was asked for twice", s->name);
        if (!slab_dtype_valid(s->dtype) || !slab_dtype_is_number(s->dtype))
            return slab_fail(err, SLAB_ERR_ARGUMENT, "the %s needs a type of real number", s->name);
        spec->wanted[found] = s;
    }
    SLAB_TRY(slab_reduce_find_name("quantile method", asked->method ? asked->method : "linear",
                                   method_names, SLAB_QUANTILE_METHODS, &found, err));
    spec->method = (slab_quantile_method)found;
    if ((spec->wanted[SLAB_STAT_QUANTILE] != NULL) != (asked->q && asked->q_count))
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "the quantile needs q, and no other statistic takes it");
    for (size_t i = 0; asked->q && i < asked->q_count; i++) {
        if (!(asked->q[i] >= 0 && asked->q[i] <= 1))
            return slab_fail(err, SLAB_ERR_ARGUMENT, "q must be from 0 to 1, not %g", asked->q[i]);
    }
    if (!isfinite(asked->ddof)) return slab_fail(err, SLAB_ERR_ARGUMENT, "ddof must be a number");
    return SLAB_OK;
}

static void choose_planes(slab_reduce_spec *spec)
{
    const slab_statistic *const *wanted = spec->wanted;
    slab_dtype type = spec->chunk.view.type;
    bool extremes = wanted[SLAB_STAT_MIN] || wanted[SLAB_STAT_MAX];
    bool spread = wanted[SLAB_STAT_VAR] || wanted[SLAB_STAT_STD];
    bool whole_sum = wanted[SLAB_STAT_SUM] && !spec->asked.weights && slab_dtype_is_integer(type) &&
                     type.size >= 4 && slab_dtype_is_integer(wanted[SLAB_STAT_SUM]->dtype);
    bool wide = slab_dtype_is_integer(type) && type.size == 8;
    bool single = !spec->asked.diff && type.size <= (type.kind == SLAB_KIND_FLOAT ? 4 : 2);
    spec->whole = whole_sum || wide;
    spec->loaded = !spec->whole ? SLAB_DTYPE(FLOAT, single ? 4 : 8)
                   : wide       ? type
                                : SLAB_DTYPE(INT, 8);
    spec->keep = (spread ? SLAB_KEEP_SPREAD : 0) |
                 (extremes && !spec->whole ? SLAB_KEEP_EXTREMES : 0) |
                 (spec->asked.weights ? SLAB_KEEP_WEIGHT : 0);
    bool moments = spec->asked.statistic_count > (wanted[SLAB_STAT_QUANTILE] != NULL);
    const bool kept[SLAB_PLANE_KINDS] = {[SLAB_PLANE_COUNT] = moments,
                                         [SLAB_PLANE_WEIGHT] = spec->keep & SLAB_KEEP_WEIGHT,
                                         [SLAB_PLANE_SUM] = moments,
                                         [SLAB_PLANE_SHIFT] = spread,
                                         [SLAB_PLANE_FIRST] = spread,
                                         [SLAB_PLANE_SECOND] = spread,
                                         [SLAB_PLANE_MIN] = extremes && !spec->whole,
                                         [SLAB_PLANE_MAX] = extremes && !spec->whole,
                                         [SLAB_PLANE_WHOLE_SUM] = whole_sum,
                                         [SLAB_PLANE_WHOLE_MIN] = extremes && spec->whole,
                                         [SLAB_PLANE_WHOLE_MAX] = extremes && spec->whole};
    for (int plane = 0; plane < SLAB_PLANE_KINDS; plane++)
        spec->planes[plane] = kept[plane] ? spec->plane_count++ : -1;
}

static slab_status check_size(slab_reduce_spec *spec, slab_error *err)
{
    double bytes = 0;
    for (int stat = 0; stat < SLAB_STAT_KINDS; stat++) {
        double layers = (double)spec->asked.group_count *
                        (stat == SLAB_STAT_QUANTILE ? (double)spec->asked.q_count : 1);
        if (spec->wanted[stat])
            bytes += (double)spec->cells * layers * spec->wanted[stat]->dtype.size;
    }
    spec->result_bytes = (uint64_t)fmin(bytes, 0x1p63);
    /* Asking the system takes longer than a small reduction does. */
    uint64_t memory = spec->result_bytes < 16 * SLAB_MIB ? UINT64_MAX : slab_usable_memory();
    if (spec->result_bytes <= memory) return SLAB_OK;
    return slab_fail(
        err, SLAB_ERR_BUDGET,
        "the result would take %s, and there is %s of memory; select less or reduce more",
        slab_format_size(spec->result_bytes).text, slab_format_size(memory).text);
}

slab_status slab_reduce_spec_init(slab_reduce_spec *spec, const slab_reduction *asked,
                                  const slab_scan_view *view, slab_error *err)
{
    *spec = (slab_reduce_spec){.asked = *asked};
    if (view)
        slab_read_chunk_init(&spec->chunk, view);
    else
        SLAB_TRY(take_source(spec, asked->source, err));
    if (!slab_dtype_valid(spec->chunk.view.type) || !slab_dtype_is_number(spec->chunk.view.type))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "'%s' does not hold real numbers",
                         view ? view->var->name : "the source");
    SLAB_TRY(check_statistics(spec, err));
    SLAB_TRY(check_axes(spec, err));
    SLAB_TRY(check_labels(spec, err));
    SLAB_TRY(check_weights(spec, err));
    choose_planes(spec);
    spec->chunk.view.type = spec->loaded;
    return check_size(spec, err);
}

void slab_reduce_spec_release(slab_reduce_spec *spec)
{
    slab_arena_release(&spec->arena);
}
