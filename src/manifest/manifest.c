/* Building a manifest and looking things up in it. */
#include "manifest/manifest.h"

#include "base/mem.h"
#include "base/system.h"
#include "manifest/part_grid.h"

slab_status slab_manifest_new(const char *format, const char *source, slab_manifest **out,
                              slab_error *err)
{
    *out = NULL;
    slab_manifest *manifest = slab_calloc(1, sizeof *manifest);
    if (!manifest) return slab_fail_memory(err);
    atomic_init(&manifest->references, 1);
    manifest->format = slab_arena_strdup(&manifest->arena, format);
    manifest->source = slab_arena_strdup(&manifest->arena, source);
    manifest->source_count = 1;
    manifest->opened_at = manifest->made_at = slab_wall_clock();
    /* So that loops may point into the variables of an empty one. */
    manifest->vars = slab_calloc(manifest->var_capacity = 1, sizeof *manifest->vars);
    if (!manifest->format || !manifest->source || !manifest->vars) {
        slab_manifest_release(manifest);
        return slab_fail_memory(err);
    }
    *out = manifest;
    return SLAB_OK;
}

slab_manifest *slab_manifest_retain(const slab_manifest *manifest)
{
    slab_manifest *shared = (slab_manifest *)manifest; /* the count is all that changes */
    atomic_fetch_add(&shared->references, 1);
    return shared;
}

void slab_manifest_release(slab_manifest *manifest)
{
    if (!manifest || atomic_fetch_sub(&manifest->references, 1) != 1) return;
    for (size_t i = 0; i < manifest->kept_count; i++) slab_manifest_release(manifest->kept[i]);
    slab_free((void *)manifest->kept);
    slab_free(manifest->groups);
    slab_free(manifest->vars);
    slab_dict_release(&manifest->var_names);
    slab_url_secrets_release(&manifest->queries);
    slab_arena_release(&manifest->arena);
    slab_free(manifest);
}

slab_status slab_manifest_keep(slab_manifest *manifest, const slab_manifest *other, slab_error *err)
{
    SLAB_TRY(slab_grow((void *)&manifest->kept, &manifest->kept_capacity, manifest->kept_count + 1,
                       sizeof(slab_manifest *), err));
    manifest->kept[manifest->kept_count++] = slab_manifest_retain(other);
    for (size_t i = 0; i < other->queries.count; i++) {
        const struct slab_query *item = &other->queries.items[i];
        SLAB_TRY(slab_url_secrets_add(&manifest->queries, item->url, item->query, err));
    }
    return SLAB_OK;
}

slab_status slab_manifest_add_group(slab_manifest *manifest, const slab_group *group,
                                    slab_error *err)
{
    if (manifest->group_count >= SLAB_MAX_VARS)
        return slab_fail(err, SLAB_ERR_FORMAT, "more than %d groups", SLAB_MAX_VARS);
    SLAB_TRY(slab_grow((void *)&manifest->groups, &manifest->group_capacity,
                       manifest->group_count + 1, sizeof *group, err));
    manifest->groups[manifest->group_count++] = *group;
    return SLAB_OK;
}

slab_status slab_manifest_add_var(slab_manifest *manifest, const slab_var *var, slab_error *err)
{
    if (manifest->var_count >= SLAB_MAX_VARS)
        return slab_fail(err, SLAB_ERR_FORMAT, "more than %d arrays", SLAB_MAX_VARS);
    if (slab_manifest_find(manifest, var->name))
        return slab_fail(err, SLAB_ERR_FORMAT, "two arrays are named '%s'", var->name);
    SLAB_TRY(slab_grow((void *)&manifest->vars, &manifest->var_capacity, manifest->var_count + 1,
                       sizeof *var, err));
    SLAB_TRY(slab_dict_put(&manifest->var_names, var->name, strlen(var->name), manifest->var_count,
                           err));
    manifest->vars[manifest->var_count++] = *var;
    return SLAB_OK;
}

slab_status slab_manifest_add_simple(slab_manifest *manifest, const slab_var *var,
                                     const slab_part *part, slab_error *err)
{
    slab_part *only = slab_arena_dup(&manifest->arena, part, sizeof *part);
    if (!only) return slab_fail_memory(err);
    slab_var whole = *var;
    whole.row_axis = 0;
    slab_var_set_only_part(&whole, only);
    return slab_manifest_add_var(manifest, &whole, err);
}

const slab_var *slab_manifest_find(const slab_manifest *manifest, const char *name)
{
    uint64_t index;
    bool found = slab_dict_get(&manifest->var_names, name, strlen(name), &index);
    return found ? &manifest->vars[index] : NULL;
}

const slab_attr *slab_attrs_find(slab_attrs attrs, const char *name)
{
    for (size_t i = 0; i < attrs.count; i++) {
        const char *own = attrs.items[i].name;
        if (*own == *name && strcmp(own, name) == 0) return &attrs.items[i];
    }
    return NULL;
}

const char *slab_attrs_text(slab_attrs attrs, const char *name)
{
    const slab_attr *attr = slab_attrs_find(attrs, name);
    if (attr && attr->kind == SLAB_ATTR_TEXT) return attr->data;
    if (attr && attr->kind == SLAB_ATTR_STRINGS && attr->count == 1)
        return *(const char *const *)attr->data;
    return NULL;
}
