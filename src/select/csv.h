/* The rows of a CSV file. */
#ifndef SLAB_SELECT_CSV_H
#define SLAB_SELECT_CSV_H

#include "base/arena.h"

typedef struct slab_csv_row {
    size_t number;           /* from 1, as a spreadsheet counts */
    const slab_value *cells; /* text, or of kind NONE where empty; the last is not empty */
    size_t count;
} slab_csv_row;

typedef struct slab_csv {
    slab_csv_row *rows; /* without the empty ones */
    size_t count;
    size_t open_quote; /* the row in which a quote begins that never ends, or 0 */
} slab_csv;

/* Makes UTF-8 without a byte order mark of text that is UTF-8, or UTF-16 with such a mark. */
SLAB_CHECK slab_status slab_csv_decode(const char **text, size_t *size, slab_arena *arena,
                                       slab_error *err);
/* If `separator` is a space, a run of them counts as one. All of `out` is in `arena`. */
SLAB_CHECK slab_status slab_csv_parse(const char *text, size_t size, char separator,
                                      slab_arena *arena, slab_csv *out, slab_error *err);

#endif
