/* Small datasets written out in a test, as references whose values are inline. */
#ifndef TESTS_SKETCH_H
#define TESTS_SKETCH_H

#include "base/bytes.h"

/* One array of one chunk, with one dimension or, if `dim` is NULL, none. */
typedef struct sketch_array {
    const char *name;
    const char *dim;
    const char *dtype;
    const char *attrs; /* members of a JSON object, each followed by a comma */
    const void *values;
    size_t item_size;
    size_t count;
} sketch_array;

#define SKETCH(name, dim, dtype, attrs, T, ...)                                                    \
    {name, dim, dtype, attrs, (T[]){__VA_ARGS__}, sizeof(T), sizeof((T[]){__VA_ARGS__}) / sizeof(T)}

/* Appends the JSON of the arrays, whose list ends with one that has no name. */
void sketch_json(const sketch_array *arrays, slab_buf *out);
/* NULL on failure. */
slab_dataset *sketch_open(slab_context *context, const sketch_array *arrays);

#endif
