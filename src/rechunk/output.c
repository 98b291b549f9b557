/* Choosing the variables of the result, and the part of each. */
#include "rechunk/output.h"

#include "base/mem.h"
#include "cf/values.h"
#include "scan/view.h"
#include "select/select.h"

typedef struct choosing {
    const slab_engine *engine;
    const slab_manifest *manifest;
    const slab_rechunk_options *options;
    slab_arena *arena;
    struct mark {
        bool wanted;
        bool coordinate;
    } *marks;      /* for each variable */
    size_t *queue; /* the wanted variables */
    size_t queued;
    slab_buf name;
    slab_select_plan *plan;
} choosing;

static size_t group_length(const char *name)
{
    const char *slash = strrchr(name, '/');
    return slash ? (size_t)(slash - name) + 1 : 0;
}

static void want(choosing *c, const slab_var *var)
{
    size_t number = (size_t)(var - c->manifest->vars);
    if (!c->marks[number].wanted) c->queue[c->queued++] = number;
    c->marks[number].wanted = true;
}

/* Brings along the variable of this name that is nearest to `from`, searching outward. */
static void bring(choosing *c, const slab_var *from, const char *name, size_t size)
{
    size_t prefix = name[0] == '/' ? 0 : group_length(from->name), skip = name[0] == '/';
    for (;;) {
        slab_buf_truncate(&c->name, 0);
        slab_buf_add(&c->name, from->name, prefix);
        slab_buf_add(&c->name, name + skip, size - skip);
        if (c->name.failed || !c->name.data) return;
        const slab_var *var = slab_manifest_find(c->manifest, c->name.data);
        if (var) {
            want(c, var);
            c->marks[var - c->manifest->vars].coordinate = true;
        }
        if (var || prefix == 0) return;
        for (prefix--; prefix > 0 && from->name[prefix - 1] != '/';) prefix--;
    }
}

static slab_status mark_variables(choosing *c, slab_error *err)
{
    static const char *const links[] = {"coordinates", "bounds", "climatology", "grid_mapping"};
    static const char gaps[] = " \t\r\n:"; /* grid_mapping may be "crs: x y" */
    for (size_t i = 0; i < c->options->variable_count; i++) {
        const char *name = c->options->variables[i];
        const slab_var *var = slab_manifest_find(c->manifest, name + (name[0] == '/'));
        if (!var)
            return slab_fail(err, SLAB_ERR_NOT_FOUND, "%s has no variable \"%s\"",
                             c->manifest->source, name);
        want(c, var);
    }
    for (size_t i = 0; !c->options->variable_count && i < c->manifest->var_count; i++)
        want(c, &c->manifest->vars[i]);
    for (size_t i = 0; i < c->queued; i++) {
        const slab_var *var = &c->manifest->vars[c->queue[i]];
        for (int axis = 0; var->dims && axis < var->rank; axis++)
            bring(c, var, var->dims[axis], strlen(var->dims[axis]));
        for (size_t k = 0; k < SLAB_COUNT(links); k++) {
            const char *text = slab_attrs_text(var->attrs, links[k]);
            for (; text && *(text += strspn(text, gaps)); text += strcspn(text, gaps))
                bring(c, var, text, strcspn(text, gaps));
        }
    }
    return slab_buf_status(&c->name, err);
}

/* A name becomes a path, so it must stay in the store and clear of the store's own files. */
static slab_status check_name(const char *name, slab_error *err)
{
    static const char *const taken[] = {"",        ".",       "..",      "zarr.json",
                                        ".zarray", ".zattrs", ".zgroup", ".zmetadata"};
    for (const char *at = name; *name; at++) {
        size_t size = strcspn(at, "/");
        bool bad = strncmp(at, ".hyperslab", 10) == 0;
        for (size_t i = 0; i < SLAB_COUNT(taken); i++)
            bad |= strlen(taken[i]) == size && memcmp(at, taken[i], size) == 0;
        if (bad)
            return slab_fail(err, SLAB_ERR_UNSUPPORTED, "\"%s\" cannot be a name in Zarr", name);
        if (!*(at += size)) break;
    }
    return SLAB_OK;
}

/* Tells apart the results that positions alone do not: those with points or shifted longitudes. */
static slab_hash hash_of_changes(const slab_output *output, bool own_values)
{
    slab_hash hash = {0};
    for (int axis = 0; axis < output->var->rank; axis++)
        if (output->index[axis].pointwise) hash = slab_hash_more(hash, &axis, sizeof axis);
    const slab_map *map = &output->var->parts[0].map;
    return own_values ? slab_hash_more(hash, map->blob, map->blob_size) : hash;
}

static slab_status select_part(choosing *c, size_t number, slab_output *out, slab_error *err)
{
    bool stored = number < c->manifest->var_count;
    const slab_var *var = stored ? &c->manifest->vars[number] : slab_select_point_names(c->plan);
    slab_select_result taken;
    SLAB_TRY(slab_select_apply(c->plan, var, &taken, err));
    size_t room = (size_t)SLAB_MAX(var->rank, 1);
    slab_index *index = slab_arena_alloc(c->arena, room, sizeof *index);
    int *axes = slab_arena_alloc(c->arena, room, sizeof *axes);
    const char **dims = slab_arena_alloc(c->arena, room, sizeof *dims);
    int64_t *sizes = slab_arena_alloc(c->arena, 3 * room, sizeof *sizes);
    if (!index || !axes || !dims || !sizes) return slab_fail_memory(err);
    *out =
        (slab_output){.var = taken.var, .index = index, .axes = axes, .dims = dims, .shape = sizes};
    out->chunk = sizes + room;
    out->object = sizes + 2 * room;
    for (int axis = 0; axis < var->rank; axis++) {
        index[axis] = taken.index[axis];
        if (!taken.dims[axis]) continue;
        dims[out->rank] = taken.dims[axis];
        axes[out->rank] = axis;
        sizes[out->rank++] = index[axis].count;
    }
    out->number = number;
    out->changes = hash_of_changes(out, !stored || taken.var != var);
    out->scalar = out->rank == 0;
    if (out->scalar) {
        dims[0] = "";
        sizes[out->rank++] = 1;
    }
    int64_t bytes;
    if (!slab_product(sizes, out->rank, SLAB_MAX(var->type.size, 16), &bytes))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "the selection of %s is too large", var->name);
    return SLAB_OK;
}

/* A coordinate that loses its dimension, or has it replaced by points, stays one, for xarray, if
 * its group's `coordinates` names it. */
static slab_status keep_as_coordinate(slab_outputs *outputs, const slab_output *output,
                                      slab_arena *arena, slab_error *err)
{
    const slab_var *var = output->var;
    size_t prefix = group_length(var->name), size = prefix ? prefix - 1 : 0;
    bool dropped = output->scalar || output->axes[0] != 0; /* characters keep their own axis */
    if (!slab_var_is_index(var) || !(dropped || output->index[0].pointwise)) return SLAB_OK;
    for (size_t i = 0; i < outputs->group_count; i++) {
        slab_group *group = &outputs->groups[i];
        if (strlen(group->name) != size || memcmp(group->name, var->name, size) != 0) continue;
        const char *before = slab_attrs_text(group->attrs, "coordinates");
        const char *text =
            before ? slab_arena_sprintf(arena, "%s %s", before, var->dims[0]) : var->dims[0];
        slab_attr *items = slab_arena_alloc(arena, group->attrs.count + 1, sizeof *items);
        if (!text || !items) return slab_fail_memory(err);
        size_t count = 0;
        for (size_t k = 0; k < group->attrs.count; k++) {
            if (strcmp(group->attrs.items[k].name, "coordinates") != 0)
                items[count++] = group->attrs.items[k];
        }
        items[count++] = (slab_attr){
            .name = "coordinates", .kind = SLAB_ATTR_TEXT, .count = strlen(text), .data = text};
        group->attrs = (slab_attrs){items, count};
    }
    return SLAB_OK;
}

static slab_status choose_groups(const choosing *c, slab_outputs *out, slab_error *err)
{
    const slab_manifest *manifest = c->manifest;
    if (slab_manifest_find(manifest, "")) return SLAB_OK;
    out->groups = slab_arena_alloc(c->arena, manifest->group_count, sizeof *out->groups);
    if (!out->groups) return slab_fail_memory(err);
    for (size_t i = 0; i < manifest->group_count; i++) {
        const char *name = manifest->groups[i].name;
        size_t size = strlen(name);
        bool used = size == 0 || !c->options->variable_count;
        for (size_t k = 0; !used && k < c->queued; k++) {
            const char *var = manifest->vars[c->queue[k]].name;
            used = strncmp(var, name, size) == 0 && var[size] == '/';
        }
        if (!used) continue;
        SLAB_TRY(check_name(name, err));
        out->groups[out->group_count++] = manifest->groups[i];
    }
    return SLAB_OK;
}

static slab_status plan_selection(choosing *c, const slab_selector *selector, slab_error *err)
{
    const slab_var **vars = slab_arena_alloc(c->arena, c->queued, sizeof *vars);
    if (!vars) return slab_fail_memory(err);
    for (size_t i = 0; i < c->queued; i++) vars[i] = &c->manifest->vars[c->queue[i]];
    return slab_select_plan_new(c->engine, c->manifest, selector, vars, c->queued, c->arena,
                                &c->plan, err);
}

static slab_status add_point_names(choosing *c, slab_outputs *out, slab_error *err)
{
    const slab_var *names = slab_select_point_names(c->plan);
    if (!names) return SLAB_OK;
    const slab_var *other = slab_manifest_find(c->manifest, names->name);
    if (other && c->marks[other - c->manifest->vars].wanted)
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "there is a variable '%s' already; leave it out with drop_variables",
                         names->name);
    slab_output *output = &out->items[out->count++];
    SLAB_TRY(select_part(c, c->manifest->var_count, output, err));
    output->coordinate = true;
    return slab_output_encode(output, SLAB_DTYPE(NONE, 0), out->zarr_format, c->arena, err);
}

static slab_status choose(choosing *c, slab_outputs *out, slab_error *err)
{
    SLAB_TRY(mark_variables(c, err));
    SLAB_TRY(plan_selection(c, c->options->selector, err));
    SLAB_TRY(choose_groups(c, out, err));
    out->items = slab_arena_alloc(c->arena, c->queued + 1, sizeof *out->items);
    if (!out->items) return slab_fail_memory(err);
    for (size_t i = 0; i < c->manifest->var_count; i++) {
        const slab_var *var = &c->manifest->vars[i];
        if (!c->marks[i].wanted) continue;
        SLAB_TRY(check_name(var->name, err));
        for (size_t k = 0; k < var->part_count; k++) {
            if (var->parts[k].layout->unreadable)
                return slab_fail(
                    err, SLAB_ERR_UNSUPPORTED, "%s: %s: %s; leave it out with drop_variables",
                    var->parts[k].source->url, var->name, var->parts[k].layout->unreadable);
        }
        slab_output *output = &out->items[out->count++];
        SLAB_TRY(select_part(c, i, output, err));
        output->coordinate = c->marks[i].coordinate;
        SLAB_TRY(slab_output_encode(output, c->options->dtype, out->zarr_format, c->arena, err));
        SLAB_TRY(keep_as_coordinate(out, output, c->arena, err));
    }
    SLAB_TRY(slab_select_check_used(c->plan, NULL, err));
    return add_point_names(c, out, err);
}

slab_status slab_outputs_choose(const slab_engine *engine, const slab_manifest *manifest,
                                const slab_rechunk_options *options, slab_arena *arena,
                                slab_outputs *out, slab_error *err)
{
    if (options->zarr_format != 2 && options->zarr_format != 3)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "zarr_format must be 2 or 3");
    if (options->zarr_format == 2 && options->shard_count)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "shards need zarr_format 3");
    *out = (slab_outputs){.manifest = manifest, .zarr_format = (int)options->zarr_format};
    SLAB_TRY(slab_compressor_parse(options->compressor ? options->compressor : "blosc-zstd",
                                   &out->compressor, err));
    choosing c = {.engine = engine, .manifest = manifest, .options = options, .arena = arena};
    c.marks = slab_arena_alloc(arena, manifest->var_count, sizeof *c.marks);
    c.queue = slab_arena_alloc(arena, manifest->var_count, sizeof *c.queue);
    slab_status rc = c.marks && c.queue ? choose(&c, out, err) : slab_fail_memory(err);
    slab_buf_release(&c.name);
    return rc;
}

slab_status slab_output_read(const slab_engine *engine, const slab_manifest *manifest,
                             const slab_output *output, const slab_box *box, void *out,
                             slab_error *err)
{
    slab_scan_view view = {.manifest = manifest,
                           .var = output->var,
                           .rank = output->scalar ? 0 : output->rank,
                           .decode = output->decode,
                           .type = output->type};
    memcpy(view.index, output->index, (size_t)output->var->rank * sizeof *view.index);
    memcpy(view.axes, output->axes, (size_t)view.rank * sizeof *view.axes);
    return slab_scan_view_read(engine, &view, box, out, err);
}
