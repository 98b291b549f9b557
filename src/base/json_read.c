/* The syntax of JSON. */
#include "base/json_read.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static void fail(slab_json_scanner *scan, const char *problem)
{
    if (!scan->problem) scan->problem = problem;
}

slab_json_scanner slab_json_scanner_over(const char *text, size_t size)
{
    if (size == 0) return (slab_json_scanner){text, text, NULL};
    size_t mark = size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    return (slab_json_scanner){text + mark, text + size, NULL};
}

char slab_json_peek(slab_json_scanner *scan)
{
    if (scan->problem) return '\0';
    for (; scan->at < scan->end; scan->at++) {
        char c = *scan->at;
        if (c != ' ' && c != '\n' && c != '\r' && c != '\t') return c;
    }
    return '\0';
}

/* Takes the very next character if it is `c`. */
static bool take(slab_json_scanner *scan, char c)
{
    bool found = scan->at < scan->end && *scan->at == c;
    if (found) scan->at++;
    return found;
}

static bool expect(slab_json_scanner *scan, char c, const char *problem)
{
    if (slab_json_peek(scan) == c) return take(scan, c);
    fail(scan, problem);
    return false;
}

static void scan_escape(slab_json_scanner *scan)
{
    if (take(scan, 'u')) {
        for (int i = 0; i < 4; i++, scan->at++) {
            if (scan->at == scan->end || !isxdigit((unsigned char)*scan->at)) {
                fail(scan, "\\u needs four hexadecimal digits");
                return;
            }
        }
    } else if (scan->at < scan->end && *scan->at && strchr("\"\\/bfnrt", *scan->at)) {
        scan->at++;
    } else {
        fail(scan, "a backslash in a string must be doubled");
    }
}

/* From after the opening quote. */
static void scan_string(slab_json_scanner *scan)
{
    while (!scan->problem) {
        const char *at = scan->at;
        while (at < scan->end && *at != '"' && *at != '\\') at++;
        scan->at = at;
        if (take(scan, '"')) return;
        if (take(scan, '\\'))
            scan_escape(scan);
        else
            fail(scan, "a string is not closed");
    }
}

static void scan_word(slab_json_scanner *scan, const char *word)
{
    while (*word && take(scan, *word)) word++;
    if (*word) fail(scan, "expected a value");
}

static void scan_digits(slab_json_scanner *scan)
{
    const char *start = scan->at;
    while (scan->at < scan->end && *scan->at >= '0' && *scan->at <= '9') scan->at++;
    if (scan->at == start) fail(scan, "expected a value");
}

static void scan_number(slab_json_scanner *scan)
{
    take(scan, '-');
    if (take(scan, 'I')) {
        scan_word(scan, "nfinity");
        return;
    }
    if (!take(scan, '0')) scan_digits(scan);
    if (!scan->problem && take(scan, '.')) scan_digits(scan);
    if (!scan->problem && (take(scan, 'e') || take(scan, 'E'))) {
        if (!take(scan, '+')) take(scan, '-');
        scan_digits(scan);
    }
}

/* Moves to the next item of a container, or takes `close` and returns false. */
static bool scan_separator(slab_json_scanner *scan, size_t seen, char close)
{
    if (slab_json_peek(scan) == close) return !take(scan, close);
    if (seen == 0) return !scan->problem;
    if (!expect(scan, ',', close == '}' ? "expected ',' or '}'" : "expected ',' or ']'"))
        return false;
    if (slab_json_peek(scan) == close) fail(scan, "a comma follows the last item");
    return !scan->problem;
}

bool slab_json_next_name(slab_json_scanner *scan, size_t seen, slab_json_token *name)
{
    if (!scan_separator(scan, seen, '}') || !expect(scan, '"', "expected a name in double quotes"))
        return false;
    const char *start = scan->at - 1;
    scan_string(scan);
    *name = (slab_json_token){start, (size_t)(scan->at - start)};
    return expect(scan, ':', "expected ':'");
}

static void scan_nested(slab_json_scanner *scan, int depth)
{
    char first = slab_json_peek(scan);
    if ((first == '{' || first == '[') && depth == SLAB_MAX_JSON_DEPTH)
        fail(scan, "nesting is deeper than the limit of 128");
    if (scan->problem) return;
    slab_json_token name;
    switch (first) {
    case '{':
        scan->at++;
        for (size_t n = 0; slab_json_next_name(scan, n, &name); n++) scan_nested(scan, depth + 1);
        break;
    case '[':
        scan->at++;
        for (size_t n = 0; scan_separator(scan, n, ']'); n++) scan_nested(scan, depth + 1);
        break;
    case '"':
        scan->at++;
        scan_string(scan);
        break;
    case 't': scan_word(scan, "true"); break;
    case 'f': scan_word(scan, "false"); break;
    case 'n': scan_word(scan, "null"); break;
    case 'N': scan_word(scan, "NaN"); break;
    default: scan_number(scan);
    }
}
_Static_assert(SLAB_MAX_JSON_DEPTH == 128, "the message above states the limit");

slab_json_token slab_json_next_value(slab_json_scanner *scan)
{
    slab_json_peek(scan);
    const char *start = scan->at;
    scan_nested(scan, 0);
    return scan->problem ? (slab_json_token){0}
                         : (slab_json_token){start, (size_t)(scan->at - start)};
}

uint64_t slab_json_count_lines(const char *start, const char *end)
{
    uint64_t lines = 0;
    for (; start < end && (start = memchr(start, '\n', (size_t)(end - start))); start++) lines++;
    return lines;
}

slab_status slab_json_fail(const slab_json_scanner *scan, const char *start, uint64_t lines,
                           slab_error *err)
{
    const char *problem = scan->problem;
    if (scan->at == scan->end)
        problem = "the text ends early, so it may be truncated";
    else if (*scan->at == '/' || *scan->at == '#')
        problem = "comments are not allowed";
    else if (*scan->at == '\0' || (unsigned char)*scan->at >= 0xFE)
        problem = "the text is not UTF-8";
    return slab_fail(err, SLAB_ERR_FORMAT, "invalid JSON at line %" PRIu64 ": %s",
                     lines + slab_json_count_lines(start, scan->at) + 1, problem);
}

slab_status slab_json_token_parse(const char *text, size_t size, slab_json_token *out,
                                  slab_error *err)
{
    slab_json_scanner scan = slab_json_scanner_over(text, size);
    slab_json_peek(&scan);
    if (scan.at == scan.end) return slab_fail(err, SLAB_ERR_FORMAT, "the file is empty");
    *out = slab_json_next_value(&scan);
    slab_json_peek(&scan);
    if (scan.at != scan.end) fail(&scan, "more text follows the value");
    if (scan.problem) return slab_json_fail(&scan, text, 0, err);
    if (slab_json_token_type(*out) != '{')
        return slab_fail(err, SLAB_ERR_FORMAT, "expected a JSON object, not %s",
                         slab_json_token_show(*out).text);
    return SLAB_OK;
}

slab_json_items slab_json_token_items(slab_json_token token)
{
    char type = slab_json_token_type(token);
    if (type != '{' && type != '[') return (slab_json_items){.scan.problem = "no items"};
    return (slab_json_items){.scan = {token.data + 1, token.data + token.size, NULL},
                             .named = type == '{'};
}

/* The end of an object or list that has been checked before. */
static const char *skip_container(const char *at)
{
    for (size_t depth = 0;; at++) {
        if (*at == ' ') continue;
        if (*at == '"') {
            while (*++at != '"') at += *at == '\\';
        } else if (*at == '{' || *at == '[') {
            depth++;
        } else if ((*at == '}' || *at == ']') && --depth == 0) {
            return at + 1;
        }
    }
}

bool slab_json_items_next(slab_json_items *items)
{
    if (!(items->named ? slab_json_next_name(&items->scan, items->count, &items->name)
                       : scan_separator(&items->scan, items->count, ']')))
        return false;
    char type = slab_json_peek(&items->scan);
    const char *start = items->scan.at;
    if (type == '{' || type == '[')
        items->scan.at = skip_container(start);
    else
        scan_nested(&items->scan, 0);
    items->value = (slab_json_token){start, (size_t)(items->scan.at - start)};
    items->count++;
    return true;
}
