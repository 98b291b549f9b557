/* The parts of a url, and its form on the wire. */
#ifndef SLAB_STORE_URL_H
#define SLAB_STORE_URL_H

#include "store/store.h"

/* In a url this stands for a "%2F" that the user typed, which servers tell apart from "/". It is
 * U+FDD0, a code point that Unicode reserves for a program's inner use. */
#define SLAB_ESCAPED_SLASH "\xef\xb7\x90"

bool slab_starts_with(const char *text, const char *start);
bool slab_url_is_http(const char *url);
/* The path of a url: what follows the host or bucket. Empty, or starts with "/". */
const char *slab_url_path(const char *url);

/* Percent-encodes all but ASCII letters, digits, "-._~" and the characters of `keep`. */
void slab_url_escape(slab_buf *buf, const char *text, const char *keep);
/* Decodes percent escapes. A malformed one, or "%00", stays as it is. */
void slab_url_unescape(slab_buf *buf, const char *text, size_t size);

/* The secret of the closest url at or above `url`, or NULL: a query without its "?", then "#" and
 * "user:password" if the URL had those. */
const char *slab_url_secrets_find(const slab_url_secrets *queries, const char *url);

/* Adds to `before` the parameters that may choose an object: all but those of a known signature. */
slab_hash slab_url_secrets_identity(slab_hash before, const char *query);

/* Adds `text` to `before`, unless it is NULL. */
static inline slab_hash slab_url_identity_add(slab_hash before, const char *text)
{
    return text ? slab_hash_more(before, text, strlen(text)) : before;
}

#endif
