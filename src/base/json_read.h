/* JSON read in place.
 *
 * Reference files and consolidated metadata run to gigabytes, and a tree of them would be many
 * times that. So formats check the text once and then look into it through tokens, which allocate
 * nothing. Tokens also keep numbers as written: a fill value of 100000000000000000000 is 1e20, not
 * the largest integer. The syntax is that of Python's json module, NaN and Infinity included. */
#ifndef SLAB_BASE_JSON_READ_H
#define SLAB_BASE_JSON_READ_H

#include "base/bytes.h"

#define SLAB_MAX_JSON_DEPTH 128

/* The text of one well-formed value. An absent one has no `data`. */
typedef struct slab_json_token {
    const char *data;
    size_t size;
} slab_json_token;

/* A position in text. After a failure `problem` is set, calls do nothing, and `at` is the place; it
 * is `end` if more text might have helped. */
typedef struct slab_json_scanner {
    const char *at;
    const char *end;
    const char *problem;
} slab_json_scanner;

/* Starts after any byte order mark. */
slab_json_scanner slab_json_scanner_over(const char *text, size_t size);
/* Skips white space and returns the next character, or NUL at the end. */
char slab_json_peek(slab_json_scanner *scan);
slab_json_token slab_json_next_value(slab_json_scanner *scan);
/* Within an object, of which `seen` members have been taken: takes the next name and its colon, or
 * takes the closing brace and returns false. */
bool slab_json_next_name(slab_json_scanner *scan, size_t seen, slab_json_token *name);
/* Reports `problem`. `lines` precede `start`. */
slab_status slab_json_fail(const slab_json_scanner *scan, const char *start, uint64_t lines,
                           slab_error *err);
uint64_t slab_json_count_lines(const char *start, const char *end);

/* Checks a document that must be one object. */
SLAB_CHECK slab_status slab_json_token_parse(const char *text, size_t size, slab_json_token *out,
                                             slab_error *err);

/* The first character, which tells the type: '{', '[', '"' and so on. NUL if absent or null. */
static inline char slab_json_token_type(slab_json_token token)
{
    return token.data && token.data[0] != 'n' ? token.data[0] : '\0';
}

/* Goes through an object or a list. Any other token has no items. */
typedef struct slab_json_items {
    slab_json_scanner scan;
    bool named;
    size_t count; /* so far */
    slab_json_token name;
    slab_json_token value;
} slab_json_items;

slab_json_items slab_json_token_items(slab_json_token token);
bool slab_json_items_next(slab_json_items *items);
size_t slab_json_token_count(slab_json_token token);
/* The last member called `name`; absent if there is none or `object` is not an object. */
slab_json_token slab_json_token_get(slab_json_token object, const char *name);

/* Whether the token is the string `text`. */
bool slab_json_token_is(slab_json_token token, const char *text);
/* Appends the characters of a string, which may include NUL. */
void slab_json_token_unquote(slab_json_token string, slab_buf *out);
/* Appends the token without white space. */
void slab_json_token_compact(slab_json_token token, slab_buf *out);

typedef struct slab_json_word {
    char text[128];
} slab_json_word;

/* A short string's characters; "" for any other token. */
slab_json_word slab_json_token_word(slab_json_token token);
/* The start of the token, for a message. */
slab_json_word slab_json_token_show(slab_json_token token);

/* Each is false unless the token is a number of that kind. A whole number may be written "3.0". */
bool slab_json_token_double(slab_json_token token, double *out);
bool slab_json_token_int(slab_json_token token, int64_t *out);
bool slab_json_token_uint(slab_json_token token, uint64_t *out);

#endif
