#include "format/grib/coordinates.h"

#include "base/dtype.h"
#include "base/mem.h"
#include "codec/grib/positions.h"
#include "manifest/inline.h"

#include <math.h>

#define F8 SLAB_DTYPE(FLOAT, 8)

static const char *const angles[] = {"latitude", "longitude"};

const char *slab_grib_numbered(slab_arena *arena, const char *name, int number)
{
    return number ? slab_arena_sprintf(arena, "%s_%d", name, number + 1)
                  : slab_arena_strdup(arena, name);
}

/* Makes `var` hold `bytes`, which last as long as the manifest. */
static slab_status make_inline(slab_manifest *manifest, slab_var *var, const void *bytes,
                               const slab_grib_attrs *attrs, slab_error *err)
{
    slab_arena *arena = &manifest->arena;
    const slab_source *source =
        slab_arena_dup(arena, &(slab_source){manifest->source, NULL}, sizeof *source);
    var->dims = (const char *const *)slab_arena_dup(arena, (const void *)var->dims,
                                                    (size_t)var->rank * sizeof *var->dims);
    var->shape = slab_arena_dup(arena, var->shape, (size_t)var->rank * sizeof *var->shape);
    if (!var->name || !source || !var->dims || !var->shape || !bytes) return slab_fail_memory(err);
    SLAB_TRY(slab_grib_attrs_finish(attrs, &var->attrs, err));
    return slab_var_inline(arena, var, source, bytes, err);
}

slab_status slab_grib_add_values(slab_manifest *manifest, const char *name, int rank,
                                 const char *const *dims, const int64_t *shape,
                                 const double *values, bool whole, const slab_grib_attrs *attrs,
                                 slab_error *err)
{
    slab_var var = {name, rank, shape, dims, .type = whole ? SLAB_DTYPE(INT, 8) : F8};
    size_t count = 1;
    for (int axis = 0; axis < rank; axis++) count *= (size_t)shape[axis];
    void *copy = slab_arena_alloc(&manifest->arena, count, 8);
    if (copy) slab_cast(copy, var.type, values, F8, count);
    SLAB_TRY(make_inline(manifest, &var, copy, attrs, err));
    return slab_manifest_add_var(manifest, &var, err);
}

/* Its one chunk is the grid's section, from which a codec computes it. */
static slab_status add_computed(slab_manifest *manifest, const slab_grib_grid_section *section,
                                const slab_grib_plane *plane, int axis, const char *name,
                                slab_error *err)
{
    slab_arena *arena = &manifest->arena;
    slab_grib_attrs attrs = {.arena = arena};
    slab_var var = {name, plane->rank, plane->shape, plane->dims, .type = F8};
    slab_grib_coordinate_attrs(angles[axis], &attrs);
    SLAB_TRY(make_inline(manifest, &var, section->bytes, &attrs, err));
    slab_part *part = (slab_part *)var.parts;
    slab_codec codec = {SLAB_CODEC_GRIB_GRID, .params = {(uint32_t)axis}};
    slab_chain *chain = &((slab_layout *)part->layout)->chain;
    *chain = (slab_chain){slab_arena_dup(arena, &codec, sizeof codec), 1};
    part->map.blob_size = ((slab_entry *)part->map.entries)->length = section->size;
    return chain->steps ? slab_manifest_add_var(manifest, &var, err) : slab_fail_memory(err);
}

static slab_status add_axis(slab_manifest *manifest, const slab_grib_grid *grid,
                            const slab_grib_plane *plane, int axis, slab_error *err)
{
    static const char *const names[][2] = {{"grid_latitude", "grid_longitude"},
                                           {"projection_y_coordinate", "projection_x_coordinate"}};
    slab_grib_attrs attrs = {.arena = &manifest->arena};
    if (grid->type <= SLAB_GRIB_GAUSSIAN) {
        slab_grib_coordinate_attrs(angles[axis], &attrs);
    } else {
        slab_grib_attr_text(&attrs, "units", grid->type == SLAB_GRIB_ROTATED ? "degrees" : "m");
        slab_grib_attr_text(&attrs, "standard_name", names[grid->type != SLAB_GRIB_ROTATED][axis]);
    }
    slab_grib_attr_text(&attrs, "axis", axis ? "X" : "Y");
    double *values = slab_calloc((size_t)plane->shape[axis], sizeof *values);
    if (!values) return slab_fail_memory(err);
    slab_grib_axis(grid, axis, values);
    slab_status rc = slab_grib_add_values(manifest, plane->dims[axis], 1, &plane->dims[axis],
                                          &plane->shape[axis], values, false, &attrs, err);
    slab_free(values);
    return rc;
}

static void describe_mapping(const slab_grib_grid *g, slab_grib_attrs *attrs)
{
    static const char *const names[] = {"rotated_latitude_longitude", "mercator",
                                        "polar_stereographic", "lambert_conformal_conic"};
    slab_grib_attr_text(attrs, "grid_mapping_name", names[g->type - SLAB_GRIB_ROTATED]);
    bool rotated = g->type == SLAB_GRIB_ROTATED, polar = g->type == SLAB_GRIB_POLAR,
         lambert = g->type == SLAB_GRIB_LAMBERT, sphere = g->radii[0] == g->radii[1];
    const struct {
        const char *name;
        double value;
        bool applies;
    } reals[] = {
        {"grid_north_pole_latitude", -g->pole[0], rotated},
        {"grid_north_pole_longitude", remainder(g->pole[1] - g->rotation + 180, 360), rotated},
        {"longitude_of_projection_origin", g->first[1], g->type == SLAB_GRIB_MERCATOR},
        {"straight_vertical_longitude_from_pole", g->meridian, polar},
        {"longitude_of_central_meridian", g->meridian, lambert},
        {"latitude_of_projection_origin",
         lambert    ? g->true_latitude
         : g->south ? -90
                    : 90,
         polar || lambert},
        {"standard_parallel",
         polar ? copysign(g->true_latitude, g->south ? -1 : 1) : g->true_latitude,
         !rotated && !lambert},
        {"earth_radius", g->radii[0], sphere && g->radii[0] > 0},
        {"semi_major_axis", g->radii[0], !sphere},
        {"semi_minor_axis", g->radii[1], !sphere},
    };
    if (lambert) slab_grib_attr_reals(attrs, "standard_parallel", g->parallels, 2);
    for (size_t i = 0; i < SLAB_COUNT(reals); i++)
        if (reals[i].applies) slab_grib_attr_reals(attrs, reals[i].name, &reals[i].value, 1);
}

slab_status slab_grib_add_plane(slab_manifest *manifest, const slab_grib_grid_section *section,
                                int number, slab_grib_plane *out, slab_error *err)
{
    slab_arena *arena = &manifest->arena;
    const slab_grib_grid *grid = &section->grid;
    const char *names[2];
    bool plain = grid->type <= SLAB_GRIB_GAUSSIAN;
    *out =
        (slab_grib_plane){grid->ni ? 2 : 1, .shape = {grid->ni ? grid->nj : grid->points, grid->ni},
                          .coordinates = ""};
    for (int axis = 0; axis < 2; axis++) {
        names[axis] = slab_grib_numbered(arena, angles[axis], number);
        out->dims[axis] = plain ? names[axis]
                                : slab_grib_numbered(arena,
                                                     !grid->ni ? "values"
                                                     : axis    ? "x"
                                                               : "y",
                                                     number);
        if (!names[axis] || !out->dims[axis]) return slab_fail_memory(err);
        if (grid->ni) SLAB_TRY(add_axis(manifest, grid, out, axis, err));
    }
    if (plain || grid->type == SLAB_GRIB_FLAT) return SLAB_OK;
    for (int axis = 0; axis < 2; axis++)
        SLAB_TRY(add_computed(manifest, section, out, axis, names[axis], err));
    if (grid->ni) {
        slab_grib_attrs attrs = {.arena = arena};
        describe_mapping(grid, &attrs);
        out->mapping = slab_grib_numbered(arena, "crs", number);
        SLAB_TRY(slab_grib_add_values(manifest, out->mapping, 0, out->dims, out->shape,
                                      &(double){0}, true, &attrs, err));
    }
    out->coordinates = slab_arena_sprintf(arena, " %s %s%s%s", names[0], names[1],
                                          grid->ni ? " " : "", grid->ni ? out->mapping : "");
    return out->coordinates ? SLAB_OK : slab_fail_memory(err);
}
