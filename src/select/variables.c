#include "select/variables.h"

#include "cf/links.h"
#include "cf/values.h"

#define COORDINATE_LINKS                                                                           \
    (SLAB_CF_LINK_COORDINATES | SLAB_CF_LINK_BOUNDS | SLAB_CF_LINK_GRID_MAPPING)

typedef struct marking_ctx {
    const slab_manifest *manifest;
    slab_select_mark *marks;
    const slab_var **queue; /* the wanted variables */
    size_t queued;
    slab_dict groups; /* numbers by name */
} marking_ctx;

static void mark(marking_ctx *ctx, const slab_var *var, bool coordinate)
{
    slab_select_mark *own = &ctx->marks[var - ctx->manifest->vars];
    if (!own->wanted) ctx->queue[ctx->queued++] = var;
    own->wanted = true;
    own->coordinate |= coordinate;
}

static bool has_dims_of(const slab_var *var, const slab_var *other)
{
    for (int axis = 0; axis < slab_var_label_rank(other); axis++) {
        char room[16];
        const char *dim = slab_var_dim(other, axis, room);
        if (slab_var_axis(var, dim, strlen(dim)) < 0) return false;
    }
    return true;
}

/* xarray lists coordinates in a group's attributes, and gives each to all variables that have its
 * dimensions. */
static void mark_from_group(marking_ctx *ctx, const slab_var *var)
{
    size_t prefix = (size_t)(slab_var_base(var) - var->name);
    uint64_t number;
    if (!slab_dict_get(&ctx->groups, var->name, prefix ? prefix - 1 : 0, &number)) return;
    slab_attrs attrs = ctx->manifest->groups[number].attrs;
    for (slab_cf_links links = slab_cf_links_of(attrs, SLAB_CF_LINK_COORDINATES);
         slab_cf_links_next(&links);) {
        const slab_var *found = slab_cf_link_find(ctx->manifest, var->name, links.name, links.size);
        if (found && has_dims_of(var, found)) mark(ctx, found, true);
    }
}

static void mark_needs(marking_ctx *ctx, const slab_var *var)
{
    const slab_var *found;
    for (int axis = 0; var->dims && axis < var->rank; axis++) {
        const char *dim = var->dims[axis];
        found = slab_cf_link_find(ctx->manifest, var->name, dim, strlen(dim));
        if (found) mark(ctx, found, true);
    }
    for (slab_cf_links links = slab_cf_links_of(var->attrs, SLAB_CF_LINK_ANY);
         slab_cf_links_next(&links);) {
        found = slab_cf_link_find(ctx->manifest, var->name, links.name, links.size);
        if (found) mark(ctx, found, links.kind & COORDINATE_LINKS);
    }
    mark_from_group(ctx, var);
}

static slab_status mark_all(marking_ctx *ctx, const char *const *names, size_t count,
                            slab_error *err)
{
    const slab_manifest *manifest = ctx->manifest;
    for (size_t i = 0; i < manifest->group_count; i++) {
        const char *name = manifest->groups[i].name;
        SLAB_TRY(slab_dict_put(&ctx->groups, name, strlen(name), i, err));
    }
    for (size_t i = 0; i < count; i++) {
        const slab_var *var = slab_manifest_find(manifest, names[i] + (names[i][0] == '/'));
        if (!var)
            return slab_fail(err, SLAB_ERR_NOT_FOUND, "%s has no variable \"%s\"", manifest->source,
                             names[i]);
        mark(ctx, var, false);
    }
    for (size_t i = 0; !count && i < manifest->var_count; i++) mark(ctx, &manifest->vars[i], false);
    for (size_t i = 0; i < ctx->queued; i++) mark_needs(ctx, ctx->queue[i]);
    return SLAB_OK;
}

slab_status slab_select_variables(const slab_manifest *manifest, const char *const *names,
                                  size_t count, slab_arena *arena, slab_select_mark **out,
                                  slab_error *err)
{
    marking_ctx ctx = {.manifest = manifest};
    *out = ctx.marks = slab_arena_alloc(arena, manifest->var_count, sizeof *ctx.marks);
    ctx.queue = (const slab_var **)slab_arena_alloc(arena, manifest->var_count, sizeof *ctx.queue);
    if (!ctx.marks || !ctx.queue) return slab_fail_memory(err);
    slab_status rc = mark_all(&ctx, names, count, err);
    slab_dict_release(&ctx.groups);
    return rc;
}
