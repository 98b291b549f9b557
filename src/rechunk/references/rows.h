/* Where each chunk of a referenced array is. */
#ifndef SLAB_RECHUNK_REFERENCES_ROWS_H
#define SLAB_RECHUNK_REFERENCES_ROWS_H

#include "rechunk/references/array.h"

#define SLAB_ROW_ABSENT (-1)
#define SLAB_ROW_RAW (-2)

/* One for each chunk, in C order. Zero-initialise. */
typedef struct slab_reference_rows {
    slab_arena arena;
    size_t count;
    int32_t *url;    /* index into `urls`, or one of the two above */
    int64_t *offset; /* into `raw` for a raw one */
    int64_t *length; /* with `offset`, both 0 for a whole object */
    const char **urls;
    size_t url_count;
    size_t url_capacity;
    slab_dict url_places;
    slab_buf raw;
} slab_reference_rows;

/* Plans the array, too. Release `out` after a failure as well. */
SLAB_CHECK slab_status slab_reference_rows_of(const slab_engine *engine,
                                              const slab_manifest *manifest,
                                              slab_referenced_array *array,
                                              slab_reference_rows *out, slab_error *err);
void slab_reference_rows_release(slab_reference_rows *rows);

#endif
