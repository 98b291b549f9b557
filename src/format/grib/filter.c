#include "format/grib/filter.h"

#include "base/calendar.h"
#include "base/choice.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHORT_NAME,
    NAME,
    CF_VAR_NAME,
    LEVEL_TYPE,
    STEP_TYPE,
    STEP_RANGE,
    DATA_TYPE,
    GRID_TYPE,
    CENTRE,
    PARAM_ID,
    LEVEL,
    TOP,
    BOTTOM,
    STEP,
    END_STEP,
    START_STEP,
    NUMBER,
    PERTURBATION,
    EDITION,
    DATE,
    TIME,
    POINTS,
    DISCIPLINE,
    CATEGORY,
    PARAMETER,
    INDICATOR,
    PRODUCT,
    SURFACE
};
static const char *const keys[] = {"shortName",
                                   "name",
                                   "cfVarName",
                                   "typeOfLevel",
                                   "stepType",
                                   "stepRange",
                                   "dataType",
                                   "gridType",
                                   "centre",
                                   "paramId",
                                   "level",
                                   "topLevel",
                                   "bottomLevel",
                                   "step",
                                   "endStep",
                                   "startStep",
                                   "number",
                                   "perturbationNumber",
                                   "edition",
                                   "dataDate",
                                   "dataTime",
                                   "numberOfPoints",
                                   "discipline",
                                   "parameterCategory",
                                   "parameterNumber",
                                   "indicatorOfParameter",
                                   "productDefinitionTemplateNumber",
                                   "typeOfFirstFixedSurface",
                                   NULL};

static double number_of(const slab_grib_field *f, int key)
{
    slab_date date = slab_date_of(SLAB_CALENDAR(PROLEPTIC),
                                  (slab_instant)f->at[SLAB_GRIB_AXIS_TIME] * SLAB_SECOND);
    int64_t minutes = date.clock / SLAB_SECOND / 60, clock = minutes / 60 * 100 + minutes % 60;
    switch (key) {
    case CENTRE: return f->centre;
    case PARAM_ID: return strtod(slab_grib_word_of(f->parameter, SLAB_GRIB_PARAM_ID).text, NULL);
    case LEVEL: return f->at[SLAB_GRIB_AXIS_LEVEL];
    case TOP: return f->top;
    case BOTTOM: return f->bottom;
    case NUMBER:
    case PERTURBATION: return f->at[SLAB_GRIB_AXIS_MEMBER];
    case EDITION: return f->edition;
    case DATE: return (double)((date.year * 100 + date.month) * 100 + date.day);
    case TIME: return (double)clock;
    case POINTS: return (double)f->grid->grid.points;
    case DISCIPLINE:
    case CATEGORY:
    case PARAMETER: return f->numbers[key - DISCIPLINE];
    case INDICATOR: return f->numbers[2];
    case PRODUCT: return f->product;
    case SURFACE: return f->surface;
    default: return NAN;
    }
}

static slab_grib_word text_of(const slab_grib_field *f, int key)
{
    slab_grib_word word = {""};
    if (key == SHORT_NAME || key == NAME)
        return slab_grib_word_of(f->parameter, key == NAME ? SLAB_GRIB_NAME : SLAB_GRIB_SHORT_NAME);
    if (key == CF_VAR_NAME) return slab_grib_field_name(f);
    if (key == LEVEL_TYPE) return slab_grib_level_name(f);
    if (key == CENTRE) return slab_grib_word_of(slab_grib_find_centre(f->centre), 0);
    snprintf(word.text, sizeof word.text, "%s",
             key == STEP_TYPE   ? f->step_type
             : key == DATA_TYPE ? f->data_type
             : key == GRID_TYPE ? slab_grib_grid_name(&f->grid->grid, f->edition)
                                : "");
    return word;
}

/* A step as ecCodes writes it: hours, unless a unit follows. Moves `*text` past it. */
static double take_seconds(const char **text)
{
    char *end;
    double count = strtod(*text, &end);
    if (end == *text) return NAN;
    double unit = *end == 's' ? 1 : *end == 'm' ? 60 : 3600;
    *text = end + (*end == 's' || *end == 'm' || *end == 'h');
    return count * unit;
}

static bool step_matches(const slab_grib_field *field, int key, const char *text, const char *stop)
{
    double start = take_seconds(&text), end = start;
    if (key == STEP_RANGE && *text == '-') {
        text++;
        end = take_seconds(&text);
    }
    return text == stop && (key == START_STEP || end == field->at[SLAB_GRIB_AXIS_STEP]) &&
           (key == STEP || key == END_STEP || start == field->start);
}

static bool matches(const slab_grib_field *field, int key, const char *values)
{
    slab_grib_word text = text_of(field, key);
    double number = number_of(field, key);
    for (size_t own = strlen(text.text);; values++) {
        char *end;
        size_t size = strcspn(values, "/");
        bool is_step = key == STEP_RANGE || key == STEP || key == START_STEP || key == END_STEP;
        if (is_step && step_matches(field, key, values, values + size)) return true;
        if (own && strncmp(values, text.text, own) == 0 && (!values[own] || values[own] == '/'))
            return true;
        if (strtod(values, &end) == number && size && end == values + size) return true;
        if (!*(values += size)) return false;
    }
}

slab_status slab_grib_filter(const slab_format_options *options, slab_grib_field *fields,
                             size_t *count, slab_error *err)
{
    for (size_t i = 0; i < options->filter_count; i++) {
        const char *filter = options->filters[i], *equals = strchr(filter, '=');
        char name[64];
        int key;
        if (!equals)
            return slab_fail(err, SLAB_ERR_ARGUMENT, "filter_by_keys takes KEY=VALUE, not '%s'",
                             filter);
        snprintf(name, sizeof name, "%.*s", (int)(equals - filter), filter);
        SLAB_TRY(slab_choose("each key of filter_by_keys", name, keys, &key, err));
        size_t kept = 0;
        for (size_t k = 0; k < *count; k++)
            if (matches(&fields[k], key, equals + 1)) fields[kept++] = fields[k];
        *count = kept;
    }
    return SLAB_OK;
}
