/* Variables of fields become arrays. Axes of levels are shared where they are equal, and the others
 * are the union of all. An axis of one value is a scalar. */
#include "base/dtype.h"
#include "base/mem.h"
#include "codec/grib/field.h"
#include "format/grib/coordinates.h"
#include "format/grib/variables.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_GRIDS 256
#define MAX_AXIS_VALUES ((int64_t)1 << 23) /* of all grids together, and of the valid times */
#define RANK (SLAB_GRIB_AXIS_COUNT + 2)

static const char *const axis_names[] = {"number",          "time",           "step", NULL,
                                         "directionNumber", "frequencyNumber"};

typedef struct axis {
    const char *name; /* NULL for a single level that is only an attribute */
    double *values;   /* rising */
    int64_t count;
    bool falls; /* as it is shown */
    bool kept;  /* as a dimension, though it has one value */
} axis;

typedef struct cubes {
    slab_manifest *manifest;
    const char *keep_dim;
    slab_grib_variables variables;
    axis shared[SLAB_GRIB_AXIS_COUNT];
    axis *levels; /* for each variable */
    slab_dict known;
    slab_grib_plane planes[MAX_GRIDS];
    uint32_t *places; /* for each file: among the targets of the variable in hand, plus 1 */
} cubes;

static bool is_dimension(const axis *a)
{
    return a->count > 1 || a->kept;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static slab_status gather_axis(cubes *c, const slab_grib_variable *variables, size_t count, int id,
                               axis *out, slab_error *err)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += isnan(variables[i].items->field->at[id]) ? 0 : variables[i].count;
    double *values = slab_arena_alloc(&c->variables.arena, total, sizeof *values), *at = values;
    if (!values) return slab_fail_memory(err);
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < variables[i].count && !isnan(variables[i].items->field->at[id]); k++)
            *at++ = variables[i].items[k].field->at[id] + 0.0;
    qsort(values, total, sizeof *values, by_value);
    *out = (axis){.name = axis_names[id], .values = values};
    out->kept = c->keep_dim && out->name && strcmp(c->keep_dim, out->name) == 0;
    for (size_t i = 0; i < total; i++)
        if (!i || values[i] != values[out->count - 1]) values[out->count++] = values[i];
    return SLAB_OK;
}

/* Hours, as in cfgrib, unless a double cannot hold some step in those exactly. */
static bool counts_hours(const axis *steps)
{
    for (int64_t i = 0; i < steps->count; i++)
        if (fmod(steps->values[i], 225) != 0) return false;
    return true;
}

static slab_status add_axis(cubes *c, const axis *a, int id, const char *kind, slab_error *err)
{
    double *shown = slab_arena_alloc(&c->variables.arena, (size_t)a->count, sizeof *shown);
    if (!shown) return slab_fail_memory(err);
    bool hours = id == SLAB_GRIB_AXIS_STEP && counts_hours(a);
    for (int64_t i = 0; i < a->count; i++)
        shown[i] = a->values[a->falls ? a->count - 1 - i : i] / (hours ? 3600 : 1);
    slab_grib_attrs attrs = {.arena = &c->manifest->arena};
    slab_grib_coordinate_attrs(id == SLAB_GRIB_AXIS_STEP && !hours ? "seconds" : kind, &attrs);
    bool whole = id != SLAB_GRIB_AXIS_STEP && id != SLAB_GRIB_AXIS_LEVEL;
    return slab_grib_add_values(c->manifest, a->name, is_dimension(a), &a->name, &a->count, shown,
                                whole, &attrs, err);
}

static slab_status add_valid_time(cubes *c, slab_error *err)
{
    const axis *time = &c->shared[SLAB_GRIB_AXIS_TIME], *step = time + 1;
    if (time->count * step->count > MAX_AXIS_VALUES)
        return slab_fail(err, SLAB_ERR_FORMAT,
                         "the times and steps make more than 2^23 valid times");
    double *values =
        slab_arena_alloc(&c->variables.arena, (size_t)(time->count * step->count), sizeof *values);
    if (!values) return slab_fail_memory(err);
    for (int64_t i = 0; i < time->count * step->count; i++)
        values[i] = time->values[i / step->count] + step->values[i % step->count];
    const char *dims[] = {time->name, step->name};
    int64_t shape[] = {time->count, step->count}, first = !is_dimension(time);
    slab_grib_attrs attrs = {.arena = &c->manifest->arena};
    slab_grib_coordinate_attrs("valid_time", &attrs);
    return slab_grib_add_values(c->manifest, "valid_time", is_dimension(time) + is_dimension(step),
                                dims + first, shape + first, values, true, &attrs, err);
}

/* Adds 1 to the number under `key`, and gives what it was. */
static slab_status count_up(cubes *c, slab_hash key, uint64_t *before, slab_error *err)
{
    *before = 0;
    slab_dict_get(&c->known, &key, sizeof key, before);
    return slab_dict_put(&c->known, &key, sizeof key, *before + 1, err);
}

static slab_hash key_of(char use, const char *kind, const axis *levels)
{
    slab_hash key = slab_hash_more(slab_hash_of(&use, 1), kind, strlen(kind));
    return levels
               ? slab_hash_more(key, levels->values, (size_t)levels->count * sizeof *levels->values)
               : key;
}

/* A single level is a coordinate only if its type has no other levels, since xarray would attach it
 * to every variable. */
static slab_status add_levels(cubes *c, slab_error *err)
{
    const slab_grib_variables *all = &c->variables;
    uint64_t before;
    for (size_t i = 0; i < all->count; i++) {
        slab_grib_word kind = slab_grib_level_name(all->items[i].items->field);
        SLAB_TRY(gather_axis(c, &all->items[i], 1, SLAB_GRIB_AXIS_LEVEL, &c->levels[i], err));
        c->levels[i].falls = strncmp(kind.text, "isobaricIn", strlen("isobaricIn")) == 0;
        SLAB_TRY(count_up(c, key_of('u', kind.text, &c->levels[i]), &before, err));
        if (!before) SLAB_TRY(count_up(c, key_of('s', kind.text, NULL), &before, err));
    }
    for (size_t i = 0; i < all->count; i++) {
        axis *levels = &c->levels[i];
        slab_grib_word kind = slab_grib_level_name(all->items[i].items->field);
        slab_hash sets = key_of('s', kind.text, NULL), owner = key_of('o', kind.text, levels);
        if (slab_dict_get(&c->known, &owner, sizeof owner, &before)) {
            levels->name = c->levels[before].name;
            continue;
        }
        slab_dict_get(&c->known, &sets, sizeof sets, &before);
        if (!levels->count || (levels->count == 1 && before > 1)) continue;
        SLAB_TRY(slab_dict_put(&c->known, &owner, sizeof owner, i, err));
        SLAB_TRY(count_up(c, key_of('n', kind.text, NULL), &before, err));
        if (!(levels->name = slab_grib_numbered(&c->manifest->arena, kind.text, (int)before)))
            return slab_fail_memory(err);
        SLAB_TRY(add_axis(c, levels, SLAB_GRIB_AXIS_LEVEL, kind.text, err));
    }
    return SLAB_OK;
}

static slab_status add_planes(cubes *c, slab_error *err)
{
    int64_t values = 0;
    for (size_t i = 0, count = 0; i < c->variables.count; i++) {
        slab_grib_variable *variable = &c->variables.items[i];
        const slab_grib_grid_section *section = variable->items->field->grid;
        uint64_t number = count;
        if (!slab_dict_get(&c->known, &section->hash, sizeof section->hash, &number)) {
            values += section->grid.ni ? section->grid.ni + section->grid.nj +
                                             section->grid.gaussian * section->grid.nj / 32
                                       : 0;
            if (count == MAX_GRIDS || values > MAX_AXIS_VALUES)
                return slab_fail(
                    err, SLAB_ERR_FORMAT,
                    "there are more than %d grids, or their axes have more than 2^23 values",
                    MAX_GRIDS);
            SLAB_TRY(slab_dict_put(&c->known, &section->hash, sizeof section->hash, count++, err));
            SLAB_TRY(
                slab_grib_add_plane(c->manifest, section, (int)number, &c->planes[number], err));
        }
        variable->grid = (int)number;
    }
    return SLAB_OK;
}

/* All that one array points to. */
typedef struct array {
    slab_layout layout;
    slab_codec codec;
    const char *dims[RANK];
    int64_t shape[RANK];
    int64_t cell[RANK];
    uint8_t order[RANK];
    float fill;
} array;

static int by_cell(const void *a, const void *b)
{
    const slab_entry *x = a, *y = b;
    return (x->cell > y->cell) - (x->cell < y->cell);
}

static slab_status make_table(cubes *c, const slab_grib_variable *variable, const axis *const *axes,
                              slab_map *map, slab_error *err)
{
    slab_arena *arena = &c->manifest->arena;
    slab_entry *entries = slab_arena_alloc(arena, variable->count, sizeof *entries);
    *map = (slab_map){SLAB_MAP_TABLE, .entries = entries, .entry_count = variable->count};
    for (size_t i = 0; i < variable->count; i++) c->places[variable->items[i].file] = 0;
    for (size_t i = 0; i < variable->count; i++)
        if (!c->places[variable->items[i].file])
            c->places[variable->items[i].file] = (uint32_t)++map->target_count;
    slab_source *targets = slab_arena_alloc(arena, map->target_count, sizeof *targets);
    if (!entries || !(map->targets = targets)) return slab_fail_memory(err);
    for (size_t i = 0; i < variable->count; i++) {
        const slab_grib_item *item = &variable->items[i];
        entries[i] =
            (slab_entry){0, item->field->offset, item->field->length, c->places[item->file] - 1, 0};
        targets[entries[i].target] = *c->variables.files[item->file]->source;
        for (int id = 0; id < SLAB_GRIB_AXIS_COUNT; id++) {
            const axis *a = axes[id];
            if (!a) continue;
            int64_t place = (const double *)bsearch(&item->field->at[id], a->values,
                                                    (size_t)a->count, sizeof(double), by_value) -
                            a->values;
            entries[i].cell = entries[i].cell * (uint64_t)a->count +
                              (uint64_t)(a->falls ? a->count - 1 - place : place);
        }
    }
    qsort(entries, variable->count, sizeof *entries, by_cell);
    return SLAB_OK;
}

static slab_status make_layout(cubes *c, const slab_grib_variable *variable, int rank, array *a,
                               slab_error *err)
{
    const slab_grib_field *first = variable->items->field;
    const slab_grib_grid *grid = &first->grid->grid;
    bool by_columns = grid->scan & SLAB_GRIB_BY_COLUMNS, readable = false;
    uint32_t *params = a->codec.params;
    a->codec.id = SLAB_CODEC_GRIB;
    if (grid->scan & SLAB_GRIB_ALTERNATING)
        params[SLAB_GRIB_ROW] = (uint32_t)(by_columns ? grid->nj : grid->ni);
    for (size_t i = 0; i < variable->count; i++) {
        const slab_grib_field *f = variable->items[i].field;
        readable |= !slab_grib_unknown_packing(f->edition, f->packing);
        params[SLAB_GRIB_MOST_KIB] = (uint32_t)SLAB_MAX(
            params[SLAB_GRIB_MOST_KIB], SLAB_MIN(f->length / SLAB_KIB + 1, UINT32_MAX));
        if (f->edition == 2 && slab_grib_packing_allocates(f->packing))
            params[SLAB_GRIB_WORK_KIB] = (uint32_t)(12 * grid->points / 1024 + 1024);
    }
    for (int i = 0; i < rank; i++) a->order[i] = (uint8_t)(i < rank - 2 ? i : 2 * rank - 3 - i);
    a->fill = NAN;
    a->layout = (slab_layout){rank,
                              SLAB_DTYPE(FLOAT, 4),
                              .cell = a->cell,
                              .order = by_columns ? a->order : NULL,
                              .chain = {&a->codec, 1},
                              .fill = &a->fill};
    if (readable) return SLAB_OK;
    a->layout.unreadable = slab_arena_sprintf(
        &c->manifest->arena,
        "the GRIB message at byte %" PRIu64 " has %s packing (number %u), which is not supported",
        first->message, slab_grib_unknown_packing(first->edition, first->packing), first->packing);
    return a->layout.unreadable ? SLAB_OK : slab_fail_memory(err);
}

/* What tells a variable from others that could have had its name. */
static void add_identity(const slab_grib_variable *variable, slab_grib_attrs *attrs)
{
    const slab_grib_field *first = variable->items->field;
    bool later = false, several = false;
    for (size_t i = 0; i < variable->count; i++) {
        const slab_grib_field *f = variable->items[i].field;
        later |= f->start != 0;
        several |= f->at[SLAB_GRIB_AXIS_STEP] != first->at[SLAB_GRIB_AXIS_STEP];
    }
    if (strcmp(first->step_type, "instant") != 0 && (later || several))
        slab_grib_attr_text(attrs, "GRIB_periods", later ? "successive" : "since_start");
    char digest[33];
    slab_hash_hex(variable->items->variable, digest);
    if (variable->numbered) slab_grib_attr_text(attrs, "GRIB_product", digest);
}

static slab_status describe(cubes *c, const slab_grib_variable *variable, const axis *const *axes,
                            slab_attrs *out, slab_error *err)
{
    const slab_grib_plane *plane = &c->planes[variable->grid];
    const axis *levels = axes[SLAB_GRIB_AXIS_LEVEL];
    slab_grib_attrs attrs = {.arena = &c->manifest->arena};
    slab_buf names = {0};
    slab_grib_field_attrs(variable->items->field, &attrs);
    add_identity(variable, &attrs);
    if (levels && levels->count == 1) slab_grib_attr_reals(&attrs, "GRIB_level", levels->values, 1);
    for (int id = 0; id < SLAB_GRIB_AXIS_COUNT; id++)
        if (axes[id] && axes[id]->name && !is_dimension(axes[id]))
            slab_buf_printf(&names, "%s ", axes[id]->name);
    slab_buf_printf(&names, "valid_time%s", plane->coordinates);
    slab_grib_attr_text(&attrs, "coordinates", names.data);
    slab_grib_attr_text(&attrs, "grid_mapping", plane->mapping);
    attrs.failed |= names.failed;
    slab_buf_release(&names);
    return slab_grib_attrs_finish(&attrs, out, err);
}

static slab_status add_variable(cubes *c, const slab_grib_variable *variable, const axis *levels,
                                slab_error *err)
{
    array *a = slab_arena_alloc(&c->manifest->arena, 1, sizeof *a);
    if (!a) return slab_fail_memory(err);
    const slab_grib_plane *plane = &c->planes[variable->grid];
    const axis *axes[SLAB_GRIB_AXIS_COUNT];
    slab_var var = {variable->name, 0, a->shape, a->dims, .type = SLAB_DTYPE(FLOAT, 4)};
    for (int id = 0; id < SLAB_GRIB_AXIS_COUNT; id++) {
        axes[id] = isnan(variable->items->field->at[id]) ? NULL
                   : id == SLAB_GRIB_AXIS_LEVEL          ? levels
                                                         : &c->shared[id];
        if (!axes[id] || !is_dimension(axes[id])) continue;
        a->dims[var.rank] = axes[id]->name;
        a->shape[var.rank] = axes[id]->count;
        a->cell[var.rank++] = 1;
    }
    for (int i = 0; i < plane->rank; i++, var.rank++) {
        a->dims[var.rank] = plane->dims[i];
        a->shape[var.rank] = a->cell[var.rank] = plane->shape[i];
    }
    /* A name such as "x" or "time" may be a coordinate's. */
    if (slab_manifest_find(c->manifest, var.name) &&
        !(var.name = slab_arena_sprintf(&c->manifest->arena, "%s_field", var.name)))
        return slab_fail_memory(err);
    slab_part part = {c->variables.files[variable->items->file]->source, &a->layout,
                      .extent = a->shape};
    SLAB_TRY(make_layout(c, variable, var.rank, a, err));
    SLAB_TRY(make_table(c, variable, axes, &part.map, err));
    SLAB_TRY(describe(c, variable, axes, &var.attrs, err));
    return slab_manifest_add_simple(c->manifest, &var, &part, err);
}

static slab_status build(cubes *c, size_t file_count, slab_error *err)
{
    slab_grib_variables *all = &c->variables;
    if (!all->count)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "no GRIB field has the keys of filter_by_keys");
    c->levels = slab_arena_alloc(&all->arena, all->count, sizeof *c->levels);
    c->places = slab_arena_alloc(&all->arena, file_count, sizeof *c->places);
    if (!c->levels || !c->places) return slab_fail_memory(err);
    slab_group root = {.name = ""};
    slab_grib_attrs attrs = {.arena = &c->manifest->arena};
    slab_grib_root_attrs(all->items->items->field, &attrs);
    SLAB_TRY(slab_grib_attrs_finish(&attrs, &root.attrs, err));
    SLAB_TRY(slab_manifest_add_group(c->manifest, &root, err));
    for (int id = 0; id < SLAB_GRIB_AXIS_COUNT; id++) {
        SLAB_TRY(id == SLAB_GRIB_AXIS_LEVEL
                     ? add_levels(c, err)
                     : gather_axis(c, all->items, all->count, id, &c->shared[id], err));
        if (c->shared[id].count) SLAB_TRY(add_axis(c, &c->shared[id], id, axis_names[id], err));
    }
    SLAB_TRY(add_planes(c, err));
    SLAB_TRY(add_valid_time(c, err));
    SLAB_TRY(slab_grib_variables_name(all, &c->manifest->arena, err));
    for (size_t i = 0; i < all->count; i++)
        SLAB_TRY(add_variable(c, &all->items[i], &c->levels[i], err));
    return SLAB_OK;
}

slab_status slab_grib_assemble(const slab_io *io, const slab_format_options *options,
                               const void *const *files, size_t count, slab_manifest *manifest,
                               slab_error *err)
{
    cubes c = {.manifest = manifest,
               .keep_dim = options->keep_dim,
               .variables.files = (const slab_grib_file *const *)files};
    slab_status rc = slab_grib_variables_find(&c.variables, count, io, options, err);
    if (rc == SLAB_OK) rc = build(&c, count, err);
    slab_dict_release(&c.known);
    slab_arena_release(&c.variables.arena);
    return rc;
}
