#include "api/statistics_weights.h"

#include "base/dtype.h"
#include "cf/axes.h"
#include "cf/bounds.h"
#include "cf/links.h"
#include "cf/values.h"
#include "scan/subset_view.h"

#include <math.h>
#include <string.h>

static bool is_cosine(const char *name)
{
    return strcmp(name, "coslat") == 0;
}

bool slab_statistics_is_weights(const char *name, const slab_subset_var *taken)
{
    if (!name) return false;
    return is_cosine(name) ? slab_var_is_latitude(taken->var) : strcmp(taken->var->name, name) == 0;
}

static int axis_named(const slab_subset_var *taken, const char *dim)
{
    for (int axis = 0; axis < taken->rank; axis++)
        if (strcmp(taken->dims[axis], dim) == 0) return axis;
    return -1;
}

static bool lies_on(const slab_subset_var *taken, const slab_subset_var *weights)
{
    for (int own = 0; own < weights->rank; own++) {
        int axis = axis_named(taken, weights->dims[own]);
        if (axis < 0 || taken->shape[axis] != weights->shape[own]) return false;
    }
    return true;
}

/* How surely `latitude` is that of `taken`; 0 if it cannot be. */
static int rate(const slab_manifest *manifest, const slab_subset_var *taken,
                const slab_subset_var *latitude)
{
    if (!lies_on(taken, latitude) || slab_cf_bounds_parent(manifest, latitude->var)) return 0;
    bool named = false;
    slab_cf_links links = slab_cf_links_of(taken->var->attrs, SLAB_CF_LINK_COORDINATES);
    while (slab_cf_links_next(&links))
        named |=
            slab_cf_link_find(manifest, taken->var->name, links.name, links.size) == latitude->var;
    return 1 + 8 * (latitude->var->rank > 0) + 4 * slab_var_is_index(latitude->var) + 2 * named;
}

slab_status slab_statistics_weights_for(const slab_subset *subset, const char *name,
                                        const slab_subset_var *taken, const slab_subset_var **out,
                                        slab_error *err)
{
    const slab_subset_var *rival = NULL;
    int best = 0;
    *out = NULL;
    for (const slab_subset_var *each = subset->vars; each < subset->vars + subset->var_count;
         each++) {
        if (!slab_statistics_is_weights(name, each)) continue;
        int score = is_cosine(name) ? rate(subset->manifest, taken, each) : 1;
        if (score && score == best) rival = each;
        if (score <= best) continue;
        best = score;
        *out = each;
        rival = NULL;
    }
    if (*out && rival)
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "weights: both '%s' and '%s' may be the latitude of '%s'; drop one",
                         (*out)->var->name, rival->var->name, taken->var->name);
    if (!*out && !is_cosine(name))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "weights: there is no %s", name);
    if (*out && !lies_on(taken, *out))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "'%s' lacks the dimensions of the weights",
                         taken->var->name);
    return SLAB_OK;
}

slab_status slab_statistics_weights_read(const slab_engine *engine, const slab_subset *subset,
                                         const char *name, const slab_subset_var *weights,
                                         const slab_subset_var *taken, slab_arena *arena,
                                         double **out, int64_t *shape, slab_error *err)
{
    slab_scan_view view;
    slab_scan_view_of_subset(&view, subset->manifest, weights, true);
    view.type = SLAB_DTYPE(FLOAT, 8);
    slab_box all = slab_box_of_shape(view.shape, view.rank);
    int64_t count = slab_volume(all.size, all.rank), strides[SLAB_MAX_RANK] = {0};
    double *stored = slab_arena_alloc(arena, (size_t)count, sizeof *stored);
    if (!stored || !(*out = slab_arena_alloc(arena, (size_t)count, sizeof **out)))
        return slab_fail_memory(err);
    SLAB_TRY(slab_scan_view_read(engine, &view, &all, stored, err));
    for (int axis = 0; axis < taken->rank; axis++) shape[axis] = 1;
    for (int64_t own = weights->rank - 1, stride = 1; own >= 0; stride *= weights->shape[own--]) {
        int axis = axis_named(taken, weights->dims[own]);
        if (axis < 0 || strides[axis])
            return slab_fail(err, SLAB_ERR_ARGUMENT, "the weights have a dimension twice");
        shape[axis] = weights->shape[own];
        strides[axis] = stride;
    }
    double radians = is_cosine(name) ? slab_var_degrees(weights->var) * (M_PI / 180) : 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t from = 0, rest = i;
        for (int axis = taken->rank; axis-- > 0; rest /= shape[axis])
            from += rest % shape[axis] * strides[axis];
        (*out)[i] = isnan(stored[from]) ? 0
                    : radians != 0      ? cos(stored[from] * radians)
                                        : stored[from];
    }
    return SLAB_OK;
}
