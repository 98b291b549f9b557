/* Pieces of text that users typed. Nothing here depends on the locale. */
#ifndef SLAB_SELECT_TEXT_H
#define SLAB_SELECT_TEXT_H

#include "base/error.h"

#include <string.h>

typedef struct slab_strview {
    const char *at;
    size_t size;
} slab_strview;

/* For "%.*s". */
#define SLAB_STRVIEW_ARGS(text) (int)((text).size < 200 ? (text).size : 200), (text).at

static inline slab_strview slab_strview_of(const char *text)
{
    return (slab_strview){text, strlen(text)};
}

static inline bool slab_strview_equal(slab_strview a, slab_strview b)
{
    return a.size == b.size && memcmp(a.at, b.at, a.size) == 0;
}

/* Whether it is one of the space-separated `words`, which are in lower case, in any case. */
bool slab_strview_among(slab_strview text, const char *words);
slab_strview slab_strview_trim(slab_strview text);
/* Cuts `*rest` at its first `separator`, and gives what came before, trimmed. After the last piece
 * `rest->at` is NULL. */
slab_strview slab_strview_next(slab_strview *rest, char separator);
/* A decimal integer of up to 20 digits. */
SLAB_CHECK bool slab_strview_integer(slab_strview text, __int128 *out);
/* Any float but NaN. */
SLAB_CHECK bool slab_strview_real(slab_strview text, double *out);

#endif
