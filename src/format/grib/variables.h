/* Sorting fields into variables: those that agree in all but their places along the axes. */
#ifndef SLAB_FORMAT_GRIB_VARIABLES_H
#define SLAB_FORMAT_GRIB_VARIABLES_H

#include "format/grib/grib.h"

/* Ways in which a variable is divided, because two of its fields would share a cell. */
typedef enum slab_grib_split {
    SLAB_GRIB_SPLIT_SINCE_START,
    SLAB_GRIB_SPLIT_PERIOD,
    SLAB_GRIB_SPLIT_SECOND_LEVEL,
    SLAB_GRIB_SPLIT_ORIGIN,
    SLAB_GRIB_SPLIT_COUNT
} slab_grib_split;

typedef struct slab_grib_item {
    const slab_grib_field *field;
    slab_hash variable;
    size_t number; /* among all fields, as they were given */
    uint32_t file;
    unsigned splits; /* a bit for each that applies */
    bool since_start;
} slab_grib_item;

typedef struct slab_grib_variable {
    slab_grib_item *items; /* by their places; one for each cell */
    size_t count;
    size_t first; /* the lowest `number` */
    const char *name;
    bool numbered; /* only a number tells its name from another's */
    int grid;      /* numbered as they first appear */
} slab_grib_variable;

typedef struct slab_grib_variables {
    slab_arena arena;
    const slab_grib_file *const *files;
    slab_grib_variable *items; /* as they first appear */
    size_t count;
} slab_grib_variables;

/* Set `files` and zero the rest. Two fields in one cell are SLAB_ERR_COMBINE, unless their bytes
 * are equal or the options choose one. */
SLAB_CHECK slab_status slab_grib_variables_find(slab_grib_variables *variables, size_t file_count,
                                                const slab_io *io,
                                                const slab_format_options *options,
                                                slab_error *err);
/* Gives names that would clash suffixes for what differs. */
SLAB_CHECK slab_status slab_grib_variables_name(slab_grib_variables *variables, slab_arena *arena,
                                                slab_error *err);

#endif
