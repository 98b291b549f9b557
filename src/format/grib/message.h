/* Reading the headers of one GRIB message, and none of its data. */
#ifndef SLAB_FORMAT_GRIB_MESSAGE_H
#define SLAB_FORMAT_GRIB_MESSAGE_H

#include "format/grib/field.h"
#include "store/store.h"

/* Set the first two members and zero the rest. One thread uses it at a time. */
typedef struct slab_grib_reader {
    slab_object *file;
    uint64_t size;
    slab_buf window; /* the bytes last read */
    uint64_t window_at;
    slab_arena arena;                   /* holds the grids */
    const slab_grib_grid_section *grid; /* the last */
    slab_grib_field *fields;
    size_t count;
    size_t capacity;
} slab_grib_reader;

/* At least `size` bytes of the file, valid until the next call. */
SLAB_CHECK slab_status slab_grib_view(slab_grib_reader *reader, uint64_t at, size_t size,
                                      const uint8_t **out, slab_error *err);
/* Whether 8 bytes begin a message. */
bool slab_grib_starts(const uint8_t *bytes);
SLAB_CHECK slab_status slab_grib_add_fields(slab_grib_reader *reader, const slab_grib_field *fields,
                                            size_t count, slab_error *err);
/* Adds the fields of the message at `at`. Leaves it to the caller to check its last 4 bytes. */
SLAB_CHECK slab_status slab_grib_read_message(slab_grib_reader *reader, uint64_t at, uint64_t *end,
                                              slab_error *err);
void slab_grib_reader_release(slab_grib_reader *reader);

#endif
