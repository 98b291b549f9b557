/* GRIB, editions 1 and 2. A file is a list of fields, and the fields of all files make cubes.
 *
 *   scan.c      finds the messages of a file, and message.c and field.c read their headers
 *   variables.c sorts the fields into variables, and names.c names those
 *   cubes.c     gives them axes and chunk tables, and coordinates.c the grids */
#ifndef SLAB_FORMAT_GRIB_GRIB_H
#define SLAB_FORMAT_GRIB_GRIB_H

#include "format/format.h"
#include "format/grib/field.h"

/* A manifest's `pieces`. */
typedef struct slab_grib_file {
    const slab_source *source;
    const slab_grib_field *fields; /* that pass the filter */
    size_t count;
} slab_grib_file;

bool slab_grib_detect(const uint8_t *head, size_t size);
SLAB_CHECK slab_status slab_grib_open(const slab_format_request *request, slab_error *err);
/* As `assemble` in slab_format_ops. */
SLAB_CHECK slab_status slab_grib_assemble(const slab_io *io, const slab_format_options *options,
                                          const void *const *files, size_t count,
                                          slab_manifest *manifest, slab_error *err);

#endif
