/* Variable-length elements. */
#ifndef SLAB_CODEC_VLEN_H
#define SLAB_CODEC_VLEN_H

#include "base/arena.h"
#include "base/bytes.h"
#include "base/dtype.h"

/* Makes a caller's string of one element: a slab_string, or fixed text without its padding. False
 * without memory. */
SLAB_CHECK bool slab_string_make(slab_string *out, const uint8_t *element, slab_dtype type);

/* Appends strings as numcodecs' vlen-utf8 and vlen-bytes store them. */
SLAB_CHECK slab_status slab_strings_put_counted(slab_buf *out, const slab_string *strings,
                                                size_t count, slab_error *err);

/* Each finds the `count` strings of a decoded chunk. They point into `data` or `arena`. */
SLAB_CHECK slab_status slab_strings_counted(char *data, size_t size, size_t count, slab_string *out,
                                            slab_error *err);
SLAB_CHECK slab_status slab_strings_json(const char *data, size_t size, size_t count,
                                         slab_arena *arena, slab_string *out, slab_error *err);

#endif
