#include "join/options.h"

#include "base/choice.h"

#include <string.h>

static slab_status set_dims(const slab_open_options *given, slab_join_options *out, slab_error *err)
{
    if (given->concat_dim && given->concat_dim_count)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "give concat_dim or concat_dims, not both");
    const char *const *dims = given->concat_dim ? &given->concat_dim : given->concat_dims;
    out->dim_count = given->concat_dim ? 1 : given->concat_dim_count;
    if (out->dim_count > SLAB_MAX_JOIN_DIMS)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "sources join along at most %d dimensions",
                         SLAB_MAX_JOIN_DIMS);
    for (size_t i = 0; i < out->dim_count; i++) {
        const char *dim = out->dims[i] = dims && dims[i] ? dims[i] : "";
        if ((!*dim && given->concat_dim) || strchr(dim, '/'))
            return slab_fail(err, SLAB_ERR_ARGUMENT,
                             "concat_dim '%s' is not the name of a dimension", dim);
        for (size_t k = 0; k < i && *dim; k++)
            if (strcmp(dim, out->dims[k]) == 0)
                return slab_fail(err, SLAB_ERR_ARGUMENT, "concat_dim has '%s' twice", dim);
    }
    if (given->from_names && given->from_attr)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "give from_names or from_attr, not both");
    if ((given->from_names || given->from_attr) && !out->dim_count)
        out->dims[out->dim_count++] = "time";
    return SLAB_OK;
}

static slab_status set_choice(const char *option, const char *rule, const char *const *names,
                              size_t count, slab_join_choice *out, slab_error *err)
{
    int chosen;
    SLAB_TRY(slab_choose(option, rule, SLAB_CHOICES("minimal", "all", "different"), &chosen, err));
    *out = (slab_join_choice){chosen, names, count};
    for (size_t i = 0; i < count; i++)
        if (!names || !names[i])
            return slab_fail(err, SLAB_ERR_ARGUMENT, "%s holds a null name", option);
    return SLAB_OK;
}

slab_status slab_join_options_of(const slab_open_options *given, slab_join_options *out,
                                 slab_error *err)
{
    int overlap, combine, compat, align, attrs, errors;
    SLAB_TRY(slab_choose("overlap", given->overlap,
                         SLAB_CHOICES("error", "first", "last", "keep", "given"), &overlap, err));
    SLAB_TRY(
        slab_choose("combine", given->combine, SLAB_CHOICES("by_coords", "nested"), &combine, err));
    SLAB_TRY(slab_choose("compat", given->compat,
                         SLAB_CHOICES("no_conflicts", "equals", "override", "indexes", "identical",
                                      "broadcast_equals"),
                         &compat, err));
    SLAB_TRY(slab_choose("join", given->join,
                         SLAB_CHOICES("exact", "override", "outer", "inner", "left", "right"),
                         &align, err));
    SLAB_TRY(
        slab_choose("combine_attrs", given->combine_attrs,
                    SLAB_CHOICES("override", "drop", "drop_conflicts", "no_conflicts", "identical"),
                    &attrs, err));
    SLAB_TRY(slab_choose("errors", given->errors, SLAB_CHOICES("raise", "warn", "ignore"), &errors,
                         err));
    if (align >= SLAB_ALIGN_WARN) align++; /* which has no name */
    if (!given->join && compat == SLAB_COMPAT_OVERRIDE) align = SLAB_ALIGN_WARN;
    *out = (slab_join_options){.overlap = overlap,
                               .compat = compat,
                               .align = align,
                               .combine_attrs = attrs,
                               .errors = errors,
                               .nested = combine == 1,
                               .from_names = given->from_names,
                               .from_attr = given->from_attr};
    SLAB_TRY(set_choice("data_vars", given->data_vars, given->data_var_names, given->data_var_count,
                        &out->data_vars, err));
    SLAB_TRY(set_choice("coords", given->coords, given->coord_names, given->coord_count,
                        &out->coords, err));
    return set_dims(given, out, err);
}
