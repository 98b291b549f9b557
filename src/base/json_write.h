/* Writing JSON that strict parsers take. */
#ifndef SLAB_BASE_JSON_WRITE_H
#define SLAB_BASE_JSON_WRITE_H

#include "base/bytes.h"

/* Control characters are escaped in every style. */
typedef enum slab_json_style {
    /* The same in any encoding. Bytes that are not UTF-8 become U+FFFD, as in netCDF4-python. */
    SLAB_JSON_ASCII,
    /* UTF-8, for people. Bytes that are not UTF-8 are taken as Latin-1. */
    SLAB_JSON_READABLE,
    /* The same without quotes, so not JSON: for a name that goes to a terminal. */
    SLAB_JSON_UNQUOTED
} slab_json_style;

void slab_json_put_text(slab_buf *out, const char *text, size_t size, slab_json_style style);
/* An element of a string type, of fixed or variable length, without its padding. */
void slab_json_put_string(slab_buf *out, slab_dtype type, const void *element,
                          slab_json_style style);
/* A C string, in ASCII. */
void slab_json_put_name(slab_buf *out, const char *name);
void slab_json_put_base64(slab_buf *out, const void *data, size_t size);
void slab_json_put_shape(slab_buf *out, const int64_t *shape, int rank);

/* A boolean, an integer, or the count of a datetime or timedelta. */
void slab_json_put_integer(slab_buf *out, slab_dtype type, const void *element);
/* In the fewest digits, of those usual, that read back the same as a double, or if `single` as a
 * float. What is not finite becomes the string "NaN", "Infinity" or "-Infinity". */
void slab_json_put_float(slab_buf *out, double value, bool single);

/* Copies well-formed JSON of Python's kind to one line. A bare NaN becomes `nan`, and the
 * infinities get quotes; with a `nan` of NULL all three stay. */
void slab_json_put_json(slab_buf *out, const char *json, size_t size, const char *nan,
                        slab_json_style style);

/* A NumPy type string, such as "<f4", in quotes. */
void slab_json_put_dtype(slab_buf *out, slab_dtype type, bool big_endian);
#endif
