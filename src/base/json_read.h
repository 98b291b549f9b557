/* JSON read in place.
 *
 * Reference files and consolidated metadata run to gigabytes, and a tree of them would be many
 * times that. So formats check the text once and then look into it through tokens, which allocate
 * nothing. Tokens also keep numbers as written: a fill value of 100000000000000000000 is 1e20, not
 * the largest integer. The syntax is that of Python's json module, NaN and Infinity included. */
#ifndef SLAB_BASE_JSON_READ_H
#define SLAB_BASE_JSON_READ_H

#include "base/bytes.h"

/* The text of one well-formed value. An absent one has no `data`. */
typedef struct slab_token {
    const char *data;
    size_t size;
} slab_token;

/* A position in text. After a failure `problem` is set, calls do nothing, and `at` is the place; it
 * is `end` if more text might have helped. */
typedef struct slab_scan {
    const char *at;
    const char *end;
    const char *problem;
} slab_scan;

/* Starts after any byte order mark. */
slab_scan slab_scan_over(const char *text, size_t size);
/* Skips white space and returns the next character, or NUL at the end. */
char slab_scan_peek(slab_scan *scan);
slab_token slab_scan_value(slab_scan *scan);
/* Within an object, of which `seen` members have been taken: takes the next name and its colon, or
 * takes the closing brace and returns false. */
bool slab_scan_name(slab_scan *scan, size_t seen, slab_token *name);
/* Reports `problem`. `lines` precede `start`. */
slab_status slab_scan_fail(const slab_scan *scan, const char *start, uint64_t lines,
                           slab_error *err);
uint64_t slab_count_lines(const char *start, const char *end);

/* Checks a document that must be one object. */
SLAB_CHECK slab_status slab_token_parse(const char *text, size_t size, slab_token *out,
                                        slab_error *err);

/* The first character, which tells the type: '{', '[', '"' and so on. NUL if absent or null. */
static inline char slab_token_type(slab_token token)
{
    return token.data && token.data[0] != 'n' ? token.data[0] : '\0';
}

/* Goes through an object or a list. Any other token has no items. */
typedef struct slab_items {
    slab_scan scan;
    bool named;
    size_t count; /* so far */
    slab_token name;
    slab_token value;
} slab_items;

slab_items slab_token_items(slab_token token);
bool slab_items_next(slab_items *items);
size_t slab_token_count(slab_token token);
/* The last member called `name`; absent if there is none or `object` is not an object. */
slab_token slab_token_get(slab_token object, const char *name);

/* Whether the token is the string `text`. */
bool slab_token_is(slab_token token, const char *text);
/* Appends the characters of a string, which may include NUL. */
void slab_token_unquote(slab_token string, slab_buf *out);
/* Appends the token without white space. */
void slab_token_compact(slab_token token, slab_buf *out);

typedef struct slab_word {
    char text[128];
} slab_word;

/* A short string's characters; "" for any other token. */
slab_word slab_token_word(slab_token token);
/* The start of the token, for a message. */
slab_word slab_token_show(slab_token token);

/* Each is false unless the token is a number of that kind. A whole number may be written "3.0". */
bool slab_token_double(slab_token token, double *out);
bool slab_token_int(slab_token token, int64_t *out);
bool slab_token_uint(slab_token token, uint64_t *out);

#endif
