#include "export/inline_coords.h"

#include "base/checked.h"
#include "base/mem.h"
#include "cf/links.h"
#include "cf/time.h"
#include "cf/values.h"
#include "manifest/inline.h"

/* Bytes of a dimension's coordinate, of any other, and of all together. */
#define DIMENSION_LIMIT (64 * SLAB_MIB)
#define AUXILIARY_LIMIT (8 * SLAB_MIB)
#define TOTAL_LIMIT (256 * SLAB_MIB)

bool slab_part_is_inline(const slab_part *part)
{
    if (part->map.kind != SLAB_MAP_TABLE || part->layout->strings == SLAB_STRINGS_HEAP)
        return false;
    for (size_t i = 0; i < part->map.entry_count; i++) {
        if (part->map.entries[i].target != SLAB_IN_BLOB) return false;
    }
    return true;
}

/* Notes the names, without their groups, that CF attributes give as coordinates. */
static slab_status note_names(slab_attrs attrs, slab_dict *named, slab_error *err)
{
    for (slab_cf_links links =
             slab_cf_links_of(attrs, SLAB_CF_LINK_COORDINATES | SLAB_CF_LINK_BOUNDS);
         slab_cf_links_next(&links);) {
        const char *slash = memrchr(links.name, '/', links.size),
                   *name = slash ? slash + 1 : links.name;
        SLAB_TRY(slab_dict_put(named, name, links.size - (size_t)(name - links.name), 0, err));
    }
    return SLAB_OK;
}

/* The most bytes that `var` may have and be inlined. */
static size_t limit_of(const slab_var *var, const slab_dict *named)
{
    const char *name = slab_var_base(var);
    if (var->rank > 0 && var->dims && strcmp(var->dims[0], name) == 0) return DIMENSION_LIMIT;
    if (slab_dict_get(named, name, strlen(name), NULL)) return AUXILIARY_LIMIT;
    /* xarray looks at the values of any time as it opens a dataset. */
    return var->rank <= 2 && slab_var_is_dated(var, NULL) ? AUXILIARY_LIMIT : 0;
}

static bool can_be_inlined(const slab_var *var)
{
    bool outside = false;
    for (size_t i = 0; i < var->part_count; i++) {
        if (var->parts[i].layout->unreadable) return false;
        outside = outside || !slab_part_is_inline(&var->parts[i]);
    }
    return outside && !var->window;
}

/* Makes `var`, a copy, one plain chunk in `arena`. */
static slab_status inline_var(const slab_engine *engine, const slab_manifest *manifest,
                              slab_var *var, slab_arena *arena, slab_error *err)
{
    const slab_part *first = var->parts;
    bool strings = slab_dtype_is_variable(var->type);
    void *values;
    SLAB_TRY(slab_engine_read_all(engine, manifest, var, false, SLAB_DTYPE(NONE, 0), &values, err));
    if (!strings && !slab_arena_adopt(arena, values)) return slab_fail_memory(err);
    slab_status rc = slab_var_inline(arena, var, first->source, values, err);
    if (strings) slab_values_free(var, values);
    /* A rechunk takes its fill value from the first part's layout, which is this variable's own. */
    if (rc == SLAB_OK && !first->unpack && slab_dtype_equal(first->layout->type, var->type))
        ((slab_layout *)var->parts->layout)->fill = first->layout->fill;
    return rc;
}

static slab_status inline_all(const slab_engine *engine, const slab_manifest *manifest,
                              const slab_dict *named, slab_error *problem, slab_manifest *copy,
                              slab_error *err)
{
    size_t left = TOTAL_LIMIT;
    for (slab_var *var = copy->vars; var < copy->vars + copy->var_count; var++) {
        int64_t size;
        if (!slab_product(var->shape, var->rank, var->type.size, &size) || size == 0 ||
            (size_t)size > SLAB_MIN(limit_of(var, named), left) || !can_be_inlined(var))
            continue;
        slab_error outcome;
        slab_status rc = inline_var(engine, manifest, var, &copy->arena, &outcome);
        if (rc == SLAB_OK) left -= size;
        if (rc == SLAB_OK || rc == SLAB_ERR_UNSUPPORTED) continue;
        if (!problem || rc == SLAB_ERR_MEMORY || rc == SLAB_ERR_CANCELLED)
            return slab_error_copy(err, &outcome);
        if (problem->code == SLAB_OK || problem->code == SLAB_ERR_FORMAT) *problem = outcome;
        /* A store that is down would take its whole retry time for each of the rest. */
        if (rc == SLAB_ERR_STORE) break;
    }
    return SLAB_OK;
}

static slab_status copy_into(slab_manifest *copy, const slab_manifest *manifest, slab_dict *named,
                             slab_error *err)
{
    SLAB_TRY(slab_manifest_keep(copy, manifest, err));
    copy->source_count = manifest->source_count;
    copy->concat_dim = manifest->concat_dim;
    copy->opened_at = manifest->opened_at;
    for (size_t i = 0; i < manifest->group_count; i++) {
        SLAB_TRY(slab_manifest_add_group(copy, &manifest->groups[i], err));
        SLAB_TRY(note_names(manifest->groups[i].attrs, named, err));
    }
    for (size_t i = 0; i < manifest->var_count; i++) {
        SLAB_TRY(slab_manifest_add_var(copy, &manifest->vars[i], err));
        SLAB_TRY(note_names(manifest->vars[i].attrs, named, err));
    }
    return SLAB_OK;
}

slab_status slab_inline_coordinates(const slab_engine *engine, const slab_manifest *manifest,
                                    slab_error *problem, slab_manifest **out, slab_error *err)
{
    if (problem) problem->code = SLAB_OK;
    SLAB_TRY(slab_manifest_new(manifest->format, manifest->source, out, err));
    slab_dict named = {0};
    slab_status rc = copy_into(*out, manifest, &named, err);
    if (rc == SLAB_OK) rc = inline_all(engine, manifest, &named, problem, *out, err);
    slab_dict_release(&named);
    if (rc != SLAB_OK) {
        slab_manifest_release(*out);
        *out = NULL;
    }
    return rc;
}
