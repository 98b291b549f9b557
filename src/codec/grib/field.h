/* The codec of one GRIB field, which decodes to float32 with NaN where values are missing.
 *
 * A chunk is a whole message, whose first field is meant, or in edition 2 a run of sections that
 * ends with the field's data. The run begins with the field's packing, or with an earlier bitmap
 * that it reuses. */
#ifndef SLAB_CODEC_GRIB_FIELD_H
#define SLAB_CODEC_GRIB_FIELD_H

#include "codec/codec.h"

/* Its `params`. */
enum {
    SLAB_GRIB_ROW,      /* the length of a row if every other one is stored reversed; else 0 */
    SLAB_GRIB_MOST_KIB, /* that a chunk has */
    SLAB_GRIB_WORK_KIB, /* that its packings allocate */
    SLAB_GRIB_LAYOUT    /* for Zarr's "gribberish": the bits below */
};
enum { SLAB_GRIB_NORTH_UP = 1, SLAB_GRIB_FROM_DATE_LINE = 2, SLAB_GRIB_DOUBLES = 4 };

/* The lengths of the sections of an edition 1 message. */
typedef struct slab_grib1_sizes {
    uint64_t message;
    uint64_t data;
} slab_grib1_sizes;

/* From the two stated ones, which are in other units for a long message. `before` is where the data
 * section begins. */
slab_grib1_sizes slab_grib1_true_sizes(uint64_t message, uint64_t data, uint64_t before);

/* The name of a packing that cannot be decoded, or NULL: by template, or by edition 1's flags. */
const char *slab_grib_unknown_packing(int edition, unsigned number);
/* Whether it allocates some times the size of the field. */
bool slab_grib_packing_allocates(unsigned number);

#endif
