#include "format/grib/attributes.h"

#include "base/dtype.h"
#include "manifest/attrs.h"

#include <stdlib.h>
#include <string.h>

static void add(slab_grib_attrs *attrs, slab_attr attr, size_t size)
{
    attr.data = slab_arena_dup(attrs->arena, attr.data, size);
    attrs->failed |= !attr.data || attrs->count == SLAB_GRIB_MAX_ATTRS;
    if (!attrs->failed) attrs->items[attrs->count++] = attr;
}

void slab_grib_attr_text(slab_grib_attrs *attrs, const char *name, const char *text)
{
    if (text && *text) add(attrs, slab_attr_of_text(name, text), strlen(text));
}

void slab_grib_attr_reals(slab_grib_attrs *attrs, const char *name, const double *values,
                          size_t count)
{
    add(attrs, (slab_attr){name, SLAB_ATTR_VALUES, SLAB_DTYPE(FLOAT, 8), false, count, values},
        count * sizeof *values);
}

void slab_grib_attr_integer(slab_grib_attrs *attrs, const char *name, int64_t value)
{
    add(attrs, (slab_attr){name, SLAB_ATTR_VALUES, SLAB_DTYPE(INT, 8), false, 1, &value},
        sizeof value);
}

slab_status slab_grib_attrs_finish(const slab_grib_attrs *attrs, slab_attrs *out, slab_error *err)
{
    *out = (slab_attrs){
        slab_arena_dup(attrs->arena, attrs->items, attrs->count * sizeof *attrs->items),
        attrs->count};
    return out->items && !attrs->failed ? SLAB_OK : slab_fail_memory(err);
}

static void add_grid(const slab_grib_grid *g, slab_grib_attrs *attrs)
{
    if (g->gaussian) slab_grib_attr_integer(attrs, "GRIB_N", g->gaussian);
    if (!g->ni) return;
    slab_grib_attr_integer(attrs, "GRIB_Nx", g->ni);
    slab_grib_attr_integer(attrs, "GRIB_Ny", g->nj);
    slab_grib_attr_integer(attrs, "GRIB_iScansNegatively", !!(g->scan & SLAB_GRIB_WESTWARD));
    slab_grib_attr_integer(attrs, "GRIB_jScansPositively", !!(g->scan & SLAB_GRIB_NORTHWARD));
    slab_grib_attr_integer(attrs, "GRIB_jPointsAreConsecutive", !!(g->scan & SLAB_GRIB_BY_COLUMNS));
    bool angular = g->type < SLAB_GRIB_MERCATOR, lambert = g->type == SLAB_GRIB_LAMBERT;
    const struct {
        const char *name;
        double value;
        bool applies;
    } reals[] = {
        {"GRIB_latitudeOfFirstGridPointInDegrees", g->first[0], true},
        {"GRIB_longitudeOfFirstGridPointInDegrees", g->first[1], true},
        {"GRIB_latitudeOfLastGridPointInDegrees", g->last[0], angular},
        {"GRIB_longitudeOfLastGridPointInDegrees", g->last[1], angular},
        {"GRIB_iDirectionIncrementInDegrees",
         __builtin_fabs(g->last[1] - g->first[1]) / (double)SLAB_MAX(g->ni - 1, 1), angular},
        {"GRIB_jDirectionIncrementInDegrees",
         __builtin_fabs(g->last[0] - g->first[0]) / (double)SLAB_MAX(g->nj - 1, 1),
         angular && !g->gaussian},
        {"GRIB_latitudeOfSouthernPoleInDegrees", g->pole[0], g->type == SLAB_GRIB_ROTATED},
        {"GRIB_longitudeOfSouthernPoleInDegrees", g->pole[1], g->type == SLAB_GRIB_ROTATED},
        {"GRIB_LaDInDegrees", g->true_latitude, !angular},
        {"GRIB_LoVInDegrees", g->meridian, g->type >= SLAB_GRIB_POLAR},
        {"GRIB_DxInMetres", g->steps[1], !angular},
        {"GRIB_DyInMetres", g->steps[0], !angular},
        {"GRIB_Latin1InDegrees", g->parallels[0], lambert},
        {"GRIB_Latin2InDegrees", g->parallels[1], lambert},
    };
    for (size_t i = 0; i < SLAB_COUNT(reals); i++)
        if (reals[i].applies) slab_grib_attr_reals(attrs, reals[i].name, &reals[i].value, 1);
}

void slab_grib_field_attrs(const slab_grib_field *f, slab_grib_attrs *attrs)
{
    static const struct {
        const char *name;
        int word;
    } words[] = {{"GRIB_shortName", SLAB_GRIB_SHORT_NAME},
                 {"GRIB_name", SLAB_GRIB_NAME},
                 {"GRIB_units", SLAB_GRIB_UNITS},
                 {"GRIB_cfName", SLAB_GRIB_CF_NAME},
                 {"long_name", SLAB_GRIB_NAME},
                 {"units", SLAB_GRIB_UNITS},
                 {"standard_name", SLAB_GRIB_CF_NAME}};
    const slab_grib_grid *grid = &f->grid->grid;
    slab_grib_attr_integer(
        attrs, "GRIB_paramId",
        strtoll(slab_grib_word_of(f->parameter, SLAB_GRIB_PARAM_ID).text, NULL, 10));
    slab_grib_attr_text(attrs, "GRIB_dataType", f->data_type);
    slab_grib_attr_integer(attrs, "GRIB_numberOfPoints", grid->points);
    slab_grib_attr_text(attrs, "GRIB_typeOfLevel", slab_grib_level_name(f).text);
    slab_grib_attr_integer(attrs, "GRIB_stepUnits", 1);
    slab_grib_attr_text(attrs, "GRIB_stepType", f->step_type);
    slab_grib_attr_text(attrs, "GRIB_gridType", slab_grib_grid_name(grid, f->edition));
    slab_grib_attr_integer(attrs, "GRIB_uvRelativeToGrid", grid->grid_relative);
    slab_grib_attr_text(attrs, "GRIB_cfVarName", slab_grib_field_name(f).text);
    slab_grib_attr_text(attrs, "GRIB_qualifier", f->qualifier);
    add_grid(grid, attrs);
    for (size_t i = 0; i < SLAB_COUNT(words); i++) {
        slab_grib_word word = slab_grib_word_of(f->parameter, words[i].word);
        /* Templates 4.5 and 4.9 hold the probability that the parameter passes a limit. */
        bool probability = f->edition == 2 && (f->product == 5 || f->product == 9);
        if (probability && strcmp(words[i].name, "standard_name") == 0) continue;
        slab_grib_attr_text(attrs, words[i].name,
                            probability && strcmp(words[i].name, "units") == 0 ? "%" : word.text);
    }
}

void slab_grib_root_attrs(const slab_grib_field *field, slab_grib_attrs *attrs)
{
    const char *centre = slab_grib_find_centre(field->centre);
    slab_grib_attr_integer(attrs, "GRIB_edition", field->edition);
    slab_grib_attr_text(attrs, "GRIB_centre",
                        centre ? slab_grib_word_of(centre, 0).text
                               : slab_grib_number_name(field->centre).text);
    slab_grib_attr_text(attrs, "GRIB_centreDescription", slab_grib_word_of(centre, 1).text);
    slab_grib_attr_integer(attrs, "GRIB_subCentre", field->subcentre);
    slab_grib_attr_text(attrs, "Conventions", "CF-1.7");
    slab_grib_attr_text(attrs, "institution", slab_grib_word_of(centre, 1).text);
}

void slab_grib_coordinate_attrs(const char *name, slab_grib_attrs *attrs)
{
#define EPOCH "seconds since 1970-01-01T00:00:00"
    static const char *const keys[] = {"units",    "standard_name", "long_name",
                                       "positive", "calendar",      "dtype"};
    static const char *const known[][7] = {
        {"latitude", "degrees_north", "latitude", "latitude"},
        {"longitude", "degrees_east", "longitude", "longitude"},
        {"number", "1", "realization", "ensemble member numerical id"},
        {"time", EPOCH, "forecast_reference_time", "initial time of forecast", NULL,
         "proleptic_gregorian"},
        {"valid_time", EPOCH, "time", "time", NULL, "proleptic_gregorian"},
        {"step", "hours", "forecast_period", "time since forecast_reference_time", NULL, NULL,
         "timedelta64[ns]"},
        {"seconds", "seconds", "forecast_period", "time since forecast_reference_time", NULL, NULL,
         "timedelta64[ns]"},
        {"isobaricInhPa", "hPa", "air_pressure", "pressure", "down"},
        {"isobaricInPa", "Pa", "air_pressure", "pressure", "down"},
        {"heightAboveGround", "m", "height", "height above the surface", "up"},
        {"heightAboveSea", "m", "altitude", "height above the sea", "up"},
        {"hybrid", "1", "atmosphere_hybrid_sigma_pressure_coordinate", "hybrid level", "down"},
        {"depthBelowLand", NULL, "depth", "soil depth", "down"},
        {"depthBelowLandLayer", NULL, "depth", "soil depth", "down"},
    };
    for (size_t i = 0; i < SLAB_COUNT(known); i++)
        for (size_t k = 0; strcmp(known[i][0], name) == 0 && k < SLAB_COUNT(keys); k++)
            slab_grib_attr_text(attrs, keys[k], known[i][k + 1]);
    if (!attrs->count) slab_grib_attr_text(attrs, "long_name", name);
}
