/* The pieces of a selection's text, and the positions that they come to. */
#ifndef SLAB_SELECT_TERMS_H
#define SLAB_SELECT_TERMS_H

#include "select/select.h"

typedef struct slab_strview {
    const char *at;
    size_t size;
} slab_strview;

/* For "%.*s". */
#define SLAB_TERM_ARGS(term) (int)((term).size < 200 ? (term).size : 200), (term).at

slab_strview slab_strview_trim(slab_strview term);
/* Cuts `*rest` at its first `separator`, and gives what came before, trimmed. After the last piece
 * `rest->at` is NULL. */
slab_strview slab_strview_next(slab_strview *rest, char separator);
/* Cuts "name=values" in two. `values->at` is NULL if there is no "=". */
slab_strview slab_strview_name(const char *text, slab_strview *values);
/* A decimal integer of up to 20 digits. */
SLAB_CHECK bool slab_strview_integer(slab_strview term, __int128 *out);

/* Zero-initialise, and free `items` with slab_free. */
typedef struct slab_positions {
    int64_t *items;
    size_t count;
    size_t capacity;
    bool single; /* the last term named one position */
} slab_positions;

SLAB_CHECK slab_status slab_positions_add(slab_positions *positions, int64_t position,
                                          slab_error *err);

/* Adds the positions where the stored `values` of `coordinate` match the terms of `text`. */
SLAB_CHECK slab_status slab_select_lookup(const slab_var *coordinate, const void *values,
                                          slab_strview text, const slab_warner *warner,
                                          slab_positions *out, slab_error *err);

#endif
