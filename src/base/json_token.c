/* The values of JSON tokens. */
#include "base/json_read.h"

#include "base/checked.h"
#include "base/utf8.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

size_t slab_json_token_count(slab_json_token token)
{
    slab_json_items items = slab_json_token_items(token);
    while (slab_json_items_next(&items)) continue;
    return items.count;
}

slab_json_token slab_json_token_get(slab_json_token object, const char *name)
{
    slab_json_token found = {0};
    for (slab_json_items items = slab_json_token_items(object);
         items.named && slab_json_items_next(&items);) {
        if (slab_json_token_is(items.name, name)) found = items.value;
    }
    return found;
}

static uint32_t hex4(const char *digits)
{
    uint32_t value = 0;
    for (int i = 0; i < 4; i++)
        value = value * 16 + (digits[i] <= '9' ? digits[i] - '0' : (digits[i] | 0x20) - 'a' + 10);
    return value;
}

/* Takes the digits of a \u escape, and a second escape if the two are a surrogate pair. */
static uint32_t take_code_point(const char **at, const char *end)
{
    uint32_t code = hex4(*at);
    *at += 4;
    if (code < 0xD800 || code > 0xDFFF) return code;
    uint32_t low = end - *at >= 6 && memcmp(*at, "\\u", 2) == 0 ? hex4(*at + 2) : 0;
    if (code > 0xDBFF || low < 0xDC00 || low > 0xDFFF) return 0xFFFD;
    *at += 6;
    return 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
}

/* `out` has room for the token's size. Returns the length. */
static size_t unquote(slab_json_token string, char *out)
{
    char *to = out;
    for (const char *at = string.data + 1, *end = string.data + string.size - 1; at < end;) {
        if (*at != '\\') {
            *to++ = *at++;
            continue;
        }
        char escape = at[1];
        at += 2;
        switch (escape) {
        case 'b': *to++ = '\b'; break;
        case 'f': *to++ = '\f'; break;
        case 'n': *to++ = '\n'; break;
        case 'r': *to++ = '\r'; break;
        case 't': *to++ = '\t'; break;
        case 'u': to += slab_utf8_encode(take_code_point(&at, end), to); break;
        default: *to++ = escape;
        }
    }
    return (size_t)(to - out);
}

void slab_json_token_unquote(slab_json_token string, slab_buf *out)
{
    size_t before = out->size;
    char *room = slab_buf_extend(out, string.size);
    if (room) slab_buf_truncate(out, before + unquote(string, room));
}

slab_json_word slab_json_token_word(slab_json_token token)
{
    slab_json_word word = {""};
    if (slab_json_token_type(token) == '"' && token.size <= sizeof word.text)
        unquote(token, word.text);
    return word;
}

bool slab_json_token_is(slab_json_token token, const char *text)
{
    if (slab_json_token_type(token) != '"') return false;
    if (memchr(token.data, '\\', token.size))
        return *text && strcmp(slab_json_token_word(token).text, text) == 0;
    return token.size - 2 == strlen(text) && memcmp(token.data + 1, text, token.size - 2) == 0;
}

void slab_json_token_compact(slab_json_token token, slab_buf *out)
{
    bool quoted = false;
    for (const char *at = token.data, *end = at + token.size; at < end; at++) {
        unsigned char c = (unsigned char)*at;
        if (c == '"') quoted = !quoted;
        if (c == '\\')
            slab_buf_add(out, at++, 2);
        else if (quoted && c < ' ')
            slab_buf_printf(out, "\\u%04x", c);
        else if (quoted || c > ' ')
            slab_buf_add(out, at, 1);
    }
}

slab_json_word slab_json_token_show(slab_json_token token)
{
    if (!token.data) return (slab_json_word){"nothing"};
    slab_json_word word = {""};
    size_t taken = 0, length = 0;
    for (; taken < token.size; taken++) {
        unsigned char c = (unsigned char)token.data[taken];
        bool continues = (c & 0xC0) == 0x80;
        if (length >= (continues ? 64 : 60)) break;
        if (c > ' ')
            word.text[length++] = (char)c;
        else if (length && word.text[length - 1] != ' ')
            word.text[length++] = ' ';
    }
    if (taken < token.size) memcpy(word.text + length, "...", 4);
    return word;
}

bool slab_json_token_double(slab_json_token token, double *out)
{
    char text[1200]; /* the longest exact expansion of a double fits */
    char type = slab_json_token_type(token);
    if (!type || !strchr("-0123456789NI", type) || token.size >= sizeof text) return false;
    memcpy(text, token.data, token.size);
    text[token.size] = '\0';
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return false;
    *out = strtod_l(text, NULL, plain);
    freelocale(plain);
    return true;
}

bool slab_json_token_uint(slab_json_token token, uint64_t *out)
{
    size_t i = 0;
    bool fits = true;
    for (*out = 0; i < token.size && token.data[i] >= '0' && token.data[i] <= '9'; i++)
        fits = fits && slab_mul(*out, 10, out) && slab_add(*out, token.data[i] - '0', out);
    if (i == token.size) return i > 0 && fits;
    double value;
    if (!slab_json_token_double(token, &value) || value != floor(value) || value < 0 ||
        value >= 0x1p64)
        return false;
    *out = (uint64_t)value;
    return true;
}

bool slab_json_token_int(slab_json_token token, int64_t *out)
{
    bool negative = slab_json_token_type(token) == '-';
    if (negative) token = (slab_json_token){token.data + 1, token.size - 1};
    uint64_t magnitude;
    if (!slab_json_token_uint(token, &magnitude)) return false;
    return negative ? slab_sub(0, magnitude, out) : slab_add(0, magnitude, out);
}
