#include "manifest/view.h"

#include "base/mem.h"
#include "manifest/default_fill.h"

slab_status slab_view_options_of(const slab_open_options *options, slab_view_options *out,
                                 slab_error *err)
{
    *out = (slab_view_options){.mask_default_fill = options->mask_default_fill};
    for (size_t i = 0; i < options->drop_count; i++) {
        const char *name = options->drop_variables ? options->drop_variables[i] : NULL;
        if (!name) return slab_fail(err, SLAB_ERR_ARGUMENT, "drop_variables holds a null name");
        name += strspn(name, "/");
        SLAB_TRY(slab_dict_put(&out->dropped, name, strlen(name), 0, err));
    }
    const char *group = options->group ? options->group + strspn(options->group, "/") : "";
    size_t size = strlen(group);
    while (size > 0 && group[size - 1] == '/') size--;
    if (size > 0 && !(out->group = slab_memdup(group, size))) return slab_fail_memory(err);
    return SLAB_OK;
}

void slab_view_options_release(slab_view_options *options)
{
    slab_free(options->group);
    slab_dict_release(&options->dropped);
}

/* `name` as seen from `group`, which may be NULL; NULL if it lies outside. */
static const char *seen_from(const char *group, const char *name)
{
    size_t size = group ? strlen(group) : 0;
    if (size == 0) return name;
    if (strncmp(name, group, size) != 0) return NULL;
    return name[size] == '/' ? name + size + 1 : name[size] ? NULL : "";
}

static slab_status mask_default_fill(slab_arena *arena, slab_var *var, slab_error *err)
{
    const char *slash = strrchr(var->name, '/');
    /* A coordinate has no gaps, and masking would only turn its integers into floats. */
    bool coordinate =
        var->rank == 1 && var->dims && strcmp(var->dims[0], slash ? slash + 1 : var->name) == 0;
    /* NetCDF's conventions exempt bytes, since any of their 256 values may be data. */
    const void *fill = var->type.size > 1 ? slab_default_fill(var->type) : NULL;
    if (!fill || coordinate || slab_attrs_find(var->attrs, "_FillValue")) return SLAB_OK;

    slab_attr *items = slab_arena_alloc(arena, var->attrs.count + 1, sizeof(*items));
    if (!items) return slab_fail_memory(err);
    for (size_t i = 0; i < var->attrs.count; i++) items[i] = var->attrs.items[i];
    items[var->attrs.count] = (slab_attr){.name = "_FillValue",
                                          .kind = SLAB_ATTR_VALUES,
                                          .dtype = var->type,
                                          .count = 1,
                                          .data = fill};
    var->attrs = (slab_attrs){items, var->attrs.count + 1};
    var->decode = NULL;
    var->undecodable = NULL;
    return SLAB_OK;
}

/* Gives the new root the dimensions that it inherited from the groups above it. */
static slab_status inherit_dims(const slab_manifest *from, const char *path, slab_arena *arena,
                                slab_group *root, slab_error *err)
{
    size_t capacity = 0;
    for (size_t i = 0; i < from->group_count; i++) {
        if (seen_from(from->groups[i].name, path)) capacity += from->groups[i].dim_count;
    }
    slab_dim *dims = slab_arena_alloc(arena, capacity, sizeof(*dims));
    if (!dims) return slab_fail_memory(err);
    slab_dict seen = {0};
    slab_status rc = SLAB_OK;
    root->dims = dims;
    root->dim_count = 0;
    /* Children come after their parents, and hide their names. */
    for (size_t i = from->group_count; i-- > 0;) {
        const slab_group *group = &from->groups[i];
        if (!seen_from(group->name, path)) continue;
        for (size_t d = 0; d < group->dim_count && rc == SLAB_OK; d++) {
            const char *name = group->dims[d].name;
            uint64_t unused;
            if (slab_dict_get(&seen, name, strlen(name), &unused)) continue;
            dims[root->dim_count++] = group->dims[d];
            rc = slab_dict_put(&seen, name, strlen(name), 0, err);
        }
    }
    slab_dict_release(&seen);
    return rc;
}

/* kerchunk names the dimensions of a group by their paths. */
static slab_status shorten_dims(const char *group, slab_arena *arena, slab_var *var,
                                slab_error *err)
{
    for (int axis = 0; var->dims && axis < var->rank; axis++) {
        const char *name = seen_from(group, var->dims[axis] + (*var->dims[axis] == '/'));
        if (!name || !*name) continue;
        const char **dims = (const char **)slab_arena_dup(arena, (const void *)var->dims,
                                                          (size_t)var->rank * sizeof *dims);
        if (!(var->dims = dims)) return slab_fail_memory(err);
        dims[axis] = name;
    }
    return SLAB_OK;
}

static bool has_dim(const slab_manifest *view, const char *dim, int64_t length)
{
    for (const slab_var *var = view->vars; var < view->vars + view->var_count; var++)
        for (int axis = 0; var->dims && axis < var->rank; axis++)
            if (var->shape[axis] == length && strcmp(var->dims[axis], dim) == 0) return true;
    return false;
}

/* Those of the nearest group come first, and hide the others. */
static slab_status inherit_coordinates(const slab_manifest *from, const char *path,
                                       slab_manifest *view, slab_error *err)
{
    for (size_t size = strlen(path); size-- > 0;) {
        if (size > 0 && path[size - 1] != '/') continue;
        for (size_t i = 0; i < from->var_count; i++) {
            slab_var var = from->vars[i];
            if (var.rank != 1 || !var.dims || strncmp(var.name, path, size) != 0 ||
                strcmp(var.name + size, var.dims[0]) != 0)
                continue;
            var.name += size;
            var.inherited = true;
            if (!slab_manifest_find(view, var.name) && has_dim(view, var.name, var.shape[0]))
                SLAB_TRY(slab_manifest_add_var(view, &var, err));
        }
    }
    return SLAB_OK;
}

slab_status slab_view_begin(const slab_manifest *from, const slab_view_options *options,
                            slab_manifest **out, slab_error *err)
{
    SLAB_TRY(slab_manifest_new(from->format, from->source, out, err));
    slab_manifest *view = *out;
    SLAB_TRY(slab_manifest_keep(view, from, err));
    if (options->attrs_source) SLAB_TRY(slab_manifest_keep(view, options->attrs_source, err));
    view->source_count = from->source_count;
    view->concat_dim = from->concat_dim;
    view->opened_at = from->opened_at;
    for (size_t i = 0; i < from->group_count; i++) {
        slab_group group = from->groups[i];
        if (!(group.name = seen_from(options->group, group.name))) continue;
        if (options->group && !group.name[0]) {
            SLAB_TRY(inherit_dims(from, options->group, &view->arena, &group, err));
        }
        if (options->attrs_source && !group.name[0])
            group.attrs = options->attrs_source->groups[0].attrs;
        SLAB_TRY(slab_manifest_add_group(view, &group, err));
    }
    if (view->group_count == 0) {
        return slab_fail(err, SLAB_ERR_NOT_FOUND, "%s has no group '%s'", from->source,
                         options->group);
    }
    for (size_t i = 0; i < from->var_count; i++) {
        slab_var var = from->vars[i];
        uint64_t unused;
        if (!(var.name = seen_from(options->group, var.name))) continue;
        if (slab_dict_get(&options->dropped, var.name, strlen(var.name), &unused)) continue;
        if (options->mask_default_fill) SLAB_TRY(mask_default_fill(&view->arena, &var, err));
        if (options->group) SLAB_TRY(shorten_dims(options->group, &view->arena, &var, err));
        SLAB_TRY(slab_manifest_add_var(view, &var, err));
    }
    return options->group && options->inherits
               ? inherit_coordinates(from, options->group, view, err)
               : SLAB_OK;
}

slab_status slab_view_of(const slab_manifest *manifest, const slab_view_options *options,
                         slab_manifest **out, slab_error *err)
{
    if (!options->group && options->dropped.count == 0 && !options->mask_default_fill &&
        !options->attrs_source) {
        *out = slab_manifest_retain(manifest);
        return SLAB_OK;
    }
    slab_manifest *view = NULL;
    slab_status rc = slab_view_begin(manifest, options, &view, err);
    if (rc == SLAB_OK) rc = slab_manifest_seal(view, err);
    if (rc != SLAB_OK) slab_manifest_release(view);
    *out = rc == SLAB_OK ? view : NULL;
    return rc;
}
