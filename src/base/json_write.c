#include "base/json_write.h"

#include "base/dtype.h"
#include "base/utf8.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void put_character(slab_buf *out, uint32_t code, slab_json_style style)
{
    char bytes[SLAB_UTF8_LONGEST];
    bool control = code < ' ' || (code >= 0x7F && code < 0xA0);
    if (!control && (code < 0x80 || style != SLAB_JSON_ASCII))
        slab_buf_add(out, bytes, slab_utf8_encode(code, bytes));
    else if (code == '\n' || code == '\t')
        slab_buf_text(out, code == '\n' ? "\\n" : "\\t");
    else if (code < 0x10000)
        slab_buf_printf(out, "\\u%04x", code);
    else
        slab_buf_printf(out, "\\u%04x\\u%04x", 0xD7C0 + (code >> 10), 0xDC00 + (code & 0x3FF));
}

static uint32_t take_character(slab_cursor *text, slab_json_style style)
{
    uint32_t code;
    int length = slab_utf8_decode(text->at, slab_cursor_left(text), &code);
    if (length < 0 && style != SLAB_JSON_ASCII) return *text->at++;
    text->at += abs(length);
    return code;
}

static void put_characters(slab_buf *out, slab_cursor text, bool utf32, slab_json_style style)
{
    bool quoted = style != SLAB_JSON_UNQUOTED;
    slab_buf_text(out, quoted ? "\"" : "");
    while (slab_cursor_left(&text)) {
        uint32_t code = utf32 ? (uint32_t)slab_cursor_le(&text, 4) : take_character(&text, style);
        if (code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) code = SLAB_UTF8_REPLACEMENT;
        if (quoted && (code == '"' || code == '\\')) slab_buf_text(out, "\\");
        put_character(out, code, style);
    }
    slab_buf_text(out, quoted ? "\"" : "");
}

void slab_json_put_text(slab_buf *out, const char *text, size_t size, slab_json_style style)
{
    put_characters(out, slab_cursor_over(text, size), false, style);
}

void slab_json_put_string(slab_buf *out, slab_dtype type, const void *element,
                          slab_json_style style)
{
    if (slab_dtype_is_variable(type)) {
        const slab_string *string = element;
        slab_json_put_text(out, string->data, string->size, style);
        return;
    }
    size_t word = slab_dtype_word(type), size = type.size;
    while (size && slab_load_le((const char *)element + size - word, (int)word) == 0) size -= word;
    put_characters(out, slab_cursor_over(element, size), type.kind == SLAB_KIND_UTF32, style);
}

void slab_json_put_name(slab_buf *out, const char *name)
{
    slab_json_put_text(out, name, strlen(name), SLAB_JSON_ASCII);
}

void slab_json_put_base64(slab_buf *out, const void *data, size_t size)
{
    slab_buf_text(out, "\"");
    slab_buf_base64(out, data, size);
    slab_buf_text(out, "\"");
}

void slab_json_put_shape(slab_buf *out, const int64_t *shape, int rank)
{
    slab_buf_text(out, "[");
    for (int axis = 0; axis < rank; axis++)
        slab_buf_printf(out, "%s%lld", axis ? ", " : "", (long long)shape[axis]);
    slab_buf_text(out, "]");
}

void slab_json_put_integer(slab_buf *out, slab_dtype type, const void *element)
{
    uint64_t bits = slab_load_le(element, (int)type.size),
             sign = (uint64_t)1 << (8 * type.size - 1);
    if (type.kind == SLAB_KIND_BOOL)
        slab_buf_text(out, bits ? "true" : "false");
    else if (type.kind == SLAB_KIND_UINT)
        slab_buf_printf(out, "%llu", (unsigned long long)bits);
    else
        slab_buf_printf(out, "%lld", (long long)((bits ^ sign) - sign));
}

void slab_json_put_float(slab_buf *out, double value, bool single)
{
    if (!isfinite(value)) {
        slab_buf_printf(out, "\"%s\"", isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
        return;
    }
    char text[48];
    for (int digits = single ? 6 : 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if ((single ? strtof(text, NULL) : strtod(text, NULL)) == value) break;
    }
    /* The decimal point is the locale's, and may be several bytes. */
    size_t whole = strspn(text, "-0123456789");
    const char *rest = text + whole + strcspn(text + whole, "e0123456789");
    const char *point = *rest == 'e' ? "" : *rest ? "." : ".0";
    slab_buf_printf(out, "%.*s%s%s", (int)whole, text, point, rest);
}

static bool take_word(slab_cursor *text, const char *word)
{
    size_t size = strlen(word);
    return slab_cursor_left(text) >= size && memcmp(text->at, word, size) == 0 &&
           slab_cursor_take(text, size);
}

void slab_json_put_json(slab_buf *out, const char *json, size_t size, const char *nan,
                        slab_json_style style)
{
    slab_cursor text = slab_cursor_over(json, size);
    for (bool quoted = false, escaped = false; slab_cursor_left(&text);) {
        bool mends = nan && !quoted;
        if (mends && take_word(&text, "NaN")) {
            slab_buf_text(out, nan);
        } else if (mends && take_word(&text, "Infinity")) {
            slab_json_put_float(out, INFINITY, false);
        } else if (mends && take_word(&text, "-Infinity")) {
            slab_json_put_float(out, -INFINITY, false);
        } else {
            uint32_t code = take_character(&text, style);
            if (code == '"' && !escaped) quoted = !quoted;
            escaped = code == '\\' && !escaped;
            put_character(out, !quoted && code < ' ' ? ' ' : code, style);
        }
    }
}

void slab_json_put_dtype(slab_buf *out, slab_dtype type, bool big_endian)
{
    slab_buf_printf(out, "\"%c%c%u%s%s%s\"", big_endian ? '>' : '<', (char)type.kind,
                    type.kind == SLAB_KIND_UTF32 ? type.size / 4 : type.size, *type.unit ? "[" : "",
                    type.unit, *type.unit ? "]" : "");
}
