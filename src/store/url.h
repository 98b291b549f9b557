/* The parts of a url, and its form on the wire. */
#ifndef SLAB_STORE_URL_H
#define SLAB_STORE_URL_H

#include "base/redact.h"
#include "store/store.h"

#define SLAB_URL_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define SLAB_URL_DIGITS "0123456789"

bool slab_starts_with(const char *text, const char *start);
bool slab_url_is_http(const char *url);
/* The path of a url: what follows the host or bucket. Empty, or starts with "/". */
const char *slab_url_path(const char *url);

/* Percent-encodes all but ASCII letters, digits, "-._~" and the characters of `keep`. */
void slab_url_escape(slab_buf *buf, const char *text, const char *keep);
/* Decodes percent escapes. A malformed one, or "%00", stays as it is. */
void slab_url_unescape(slab_buf *buf, const char *text, size_t size);

/* The same for the path of an http(s) URL, where an escaped "/" or "*" stays special. */
void slab_url_unescape_path(slab_buf *buf, const char *text, size_t size);

/* Adds `text` to `before`, unless it is NULL. */
static inline slab_hash slab_url_identity_add(slab_hash before, const char *text)
{
    return text ? slab_hash_more(before, text, strlen(text)) : before;
}

#endif
