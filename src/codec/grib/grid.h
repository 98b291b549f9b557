/* The grid section of a GRIB message, in either edition. */
#ifndef SLAB_CODEC_GRIB_GRID_H
#define SLAB_CODEC_GRIB_GRID_H

#include "base/error.h"

typedef enum slab_grib_grid_type {
    SLAB_GRIB_REGULAR,
    SLAB_GRIB_GAUSSIAN,
    SLAB_GRIB_REDUCED,
    SLAB_GRIB_REDUCED_GAUSSIAN,
    SLAB_GRIB_ROTATED,
    SLAB_GRIB_MERCATOR,
    SLAB_GRIB_POLAR,
    SLAB_GRIB_LAMBERT,
    SLAB_GRIB_FLAT /* its points are not placed */
} slab_grib_grid_type;

/* The bits of `scan`. */
enum {
    SLAB_GRIB_WESTWARD = 128,
    SLAB_GRIB_NORTHWARD = 64,
    SLAB_GRIB_BY_COLUMNS = 32,
    SLAB_GRIB_ALTERNATING = 16
};

/* Pairs are a latitude and a longitude in degrees, or y and x in metres. */
typedef struct slab_grib_grid {
    slab_grib_grid_type type;
    unsigned number; /* of its template */
    unsigned scan;
    bool grid_relative; /* of winds */
    bool south;         /* the pole of a polar projection */
    int64_t points;     /* 0 if the section does not tell */
    int64_t ni;         /* 0 unless its rows have one length */
    int64_t nj;
    int64_t gaussian; /* latitudes from the pole to the equator */
    double first[2];
    double last[2];
    double steps[2];
    double pole[2]; /* the south pole of a rotated grid */
    double rotation;
    double true_latitude; /* where `steps` hold */
    double meridian;
    double parallels[2];
    double radii[2];     /* the Earth's major and minor */
    int row_width;       /* of an item of `rows` */
    const uint8_t *rows; /* of a reduced grid: their lengths, in the section */
} slab_grib_grid;

/* A grid that is unknown, or that contradicts itself, is FLAT. `out` has no arbitrary padding. */
SLAB_CHECK slab_status slab_grib_grid_parse(int edition, const uint8_t *section, size_t size,
                                            slab_grib_grid *out, slab_error *err);
/* ecCodes' gridType. */
const char *slab_grib_grid_name(const slab_grib_grid *grid, int edition);

/* A row of a reduced grid. */
typedef struct slab_grib_row {
    int64_t count;
    double first;
    double step;
} slab_grib_row;

slab_grib_row slab_grib_grid_row(const slab_grib_grid *grid, int64_t row);

#endif
