/* What a GRIB field is, from the headers of its message. */
#ifndef SLAB_FORMAT_GRIB_FIELD_H
#define SLAB_FORMAT_GRIB_FIELD_H

#include "base/arena.h"
#include "base/checked.h"
#include "base/hash.h"
#include "codec/grib/grid.h"
#include "format/grib/table.h"

/* The axes of a cube, in their order. */
typedef enum slab_grib_axis_id {
    SLAB_GRIB_AXIS_MEMBER,
    SLAB_GRIB_AXIS_TIME, /* in seconds since 1970 */
    SLAB_GRIB_AXIS_STEP, /* in seconds; the end of a period */
    SLAB_GRIB_AXIS_LEVEL,
    SLAB_GRIB_AXIS_DIRECTION,
    SLAB_GRIB_AXIS_FREQUENCY,
    SLAB_GRIB_AXIS_COUNT
} slab_grib_axis_id;

typedef struct slab_grib_grid_section {
    slab_grib_grid grid;
    slab_hash hash;       /* equal for grids with the same points */
    const uint8_t *bytes; /* the edition, and then the section */
    size_t size;
} slab_grib_grid_section;

typedef struct slab_grib_field {
    uint64_t message; /* where that begins */
    uint64_t offset;  /* of its chunk: see codec/grib/field.h */
    uint64_t length;
    const slab_grib_grid_section *grid;
    int edition;
    unsigned centre;
    unsigned subcentre;
    unsigned packing;       /* its template, or edition 1's flags */
    unsigned product;       /* its template */
    unsigned numbers[3];    /* discipline, category and number; or 0, table and number */
    const char *parameter;  /* the rest of its line in the table, or NULL */
    const char *level_name; /* likewise */
    unsigned surface;       /* its type */
    double second_level;
    double top, bottom;              /* ecCodes' topLevel and bottomLevel */
    double at[SLAB_GRIB_AXIS_COUNT]; /* NaN where it has none */
    double start;                    /* of its period, in seconds like the step */
    char step_type[8];
    char data_type[8];
    char qualifier[48]; /* such as "gt_0p0254" */
    uint64_t kind;      /* a hash of all else that makes it another quantity */
    uint64_t origin;    /* and of what tells apart only fields that would share a cell */
} slab_grib_field;

/* These fill all but the place, grid and packing. The first takes sections 1, 2 and 4, of which 2
 * may be empty. */
SLAB_CHECK slab_status slab_grib2_describe(unsigned discipline, slab_cursor identity,
                                           slab_cursor local, slab_cursor product,
                                           slab_grib_field *field, slab_error *err);
SLAB_CHECK slab_status slab_grib1_describe(slab_cursor product, slab_grib_field *field,
                                           slab_error *err);

/* cfgrib's name, or one such as "param_0_16_201". */
slab_grib_word slab_grib_field_name(const slab_grib_field *field);
slab_grib_word slab_grib_level_name(const slab_grib_field *field);
/* As a part of a name: "0p44", "m2". */
slab_grib_word slab_grib_number_name(double value);

/* The fields of a parameter's line. */
enum {
    SLAB_GRIB_PARAM_ID,
    SLAB_GRIB_SHORT_NAME,
    SLAB_GRIB_CF_VAR_NAME,
    SLAB_GRIB_UNITS,
    SLAB_GRIB_NAME,
    SLAB_GRIB_CF_NAME
};

#endif
