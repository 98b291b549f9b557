/* FlatBuffers and FlexBuffers, read in place. What lies outside the bytes reads as absent, and sets
 * their `failed`. */
#ifndef SLAB_FORMAT_ICECHUNK_FLATBUFFER_H
#define SLAB_FORMAT_ICECHUNK_FLATBUFFER_H

#include "base/bytes.h"

/* A table, vector or string. */
typedef struct slab_flat {
    slab_cursor *bytes;
    size_t at; /* 0 if it is absent */
} slab_flat;

slab_flat slab_flat_root(slab_cursor *bytes);
/* A field that is a struct of `size` bytes, or NULL. */
const uint8_t *slab_flat_struct(slab_flat table, size_t slot, size_t size);
/* 0 if the field is absent. */
uint64_t slab_flat_number(slab_flat table, size_t slot, int width);
/* A field that is a table, vector or string. */
slab_flat slab_flat_field(slab_flat table, size_t slot);
/* The bytes of a string, or of a vector of items of `size` bytes. No `at` if it is absent. */
slab_cursor slab_flat_items(slab_flat vector, size_t size);
/* These are for a vector of tables. */
size_t slab_flat_count(slab_flat vector);
slab_flat slab_flat_item(slab_flat vector, size_t index);

typedef struct slab_flex {
    slab_cursor *bytes;
    size_t at; /* of what it points to; 0 for anything but a map or string */
    size_t width;
    bool is_map;
} slab_flex;

slab_flex slab_flex_root(slab_cursor *bytes);
/* These are for a map. */
size_t slab_flex_count(slab_flex map);
slab_flex slab_flex_value(slab_flex map, size_t index);
slab_flex slab_flex_get(slab_flex map, const char *key);
/* No `at` unless it is a string. */
slab_cursor slab_flex_text(slab_flex value);

#endif
