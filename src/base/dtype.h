/* Element types. */
#ifndef SLAB_BASE_DTYPE_H
#define SLAB_BASE_DTYPE_H

#include "base/error.h"

#include <string.h>

#define SLAB_MAX_ITEM_SIZE ((uint32_t)16 << 20)

#define SLAB_DTYPE(kind, size) ((slab_dtype){SLAB_KIND_##kind, size, ""})
#define SLAB_DTYPE_STRING SLAB_DTYPE(STRING, sizeof(slab_string))

static inline bool slab_dtype_equal(slab_dtype a, slab_dtype b)
{
    return a.kind == b.kind && a.size == b.size && strcmp(a.unit, b.unit) == 0;
}

static inline bool slab_dtype_is_integer(slab_dtype type)
{
    return type.kind == SLAB_KIND_INT || type.kind == SLAB_KIND_UINT;
}

/* Booleans, integers and real floats. */
static inline bool slab_dtype_is_number(slab_dtype type)
{
    return type.kind == SLAB_KIND_BOOL || type.kind == SLAB_KIND_INT ||
           type.kind == SLAB_KIND_UINT || type.kind == SLAB_KIND_FLOAT;
}

/* Elements are slab_strings. */
static inline bool slab_dtype_is_variable(slab_dtype type)
{
    return type.kind == SLAB_KIND_STRING || type.kind == SLAB_KIND_BLOB;
}

/* Whether the kind is known and may have that size. */
bool slab_dtype_valid(slab_dtype type);
/* The size of the words that a change of byte order reverses; 1 if there are none. */
uint32_t slab_dtype_word(slab_dtype type);
/* Parses a NumPy type string of fixed size, such as ">f4", "|S8", "i2" or "<M8[ns]". */
SLAB_CHECK bool slab_dtype_parse(const char *text, slab_dtype *type, bool *big_endian);

#endif
