#include "base/utf8.h"

#include <stdio.h>
#include <string.h>

int slab_utf8_length(const uint8_t *text, size_t size)
{
    uint8_t lead = text[0];
    if (lead < 0x80) return 1;
    if (lead < 0xC2 || lead > 0xF4) return -1;
    int length = 2 + (lead >= 0xE0) + (lead >= 0xF0);
    /* The second byte rules out overlong forms, surrogates and code points past U+10FFFF. */
    uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    for (int i = 1; i < length; i++, low = 0x80, high = 0xBF) {
        if ((size_t)i == size || text[i] < low || text[i] > high) return -i;
    }
    return length;
}

int slab_utf8_decode(const uint8_t *text, size_t size, uint32_t *code)
{
    int length = slab_utf8_length(text, size);
    *code = length < 0    ? SLAB_UTF8_REPLACEMENT
            : length == 1 ? text[0]
                          : text[0] & (0x7FU >> length);
    for (int i = 1; i < length; i++) *code = *code << 6 | (text[i] & 0x3F);
    return length;
}

size_t slab_utf8_encode(uint32_t code, char *out)
{
    if (code > 0x10FFFF) code = SLAB_UTF8_REPLACEMENT;
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code >>= 6) out[i] = (char)(0x80 | (code & 0x3F));
    out[0] = (char)(size == 1 ? code : 0xF00U >> size | code);
    return size;
}

/* Returns the repaired length, and stores the text unless `out` is NULL. */
static size_t repair(const uint8_t *text, size_t size, bool drop_nuls, char *out)
{
    static const uint8_t replacement[] = {0xEF, 0xBF, 0xBD};
    size_t length = 0;
    for (size_t at = 0; at < size;) {
        int step = slab_utf8_length(text + at, size - at);
        size_t kept = step < 0 ? sizeof replacement : drop_nuls && !text[at] ? 0 : (size_t)step;
        if (out) memcpy(out + length, step < 0 ? replacement : text + at, kept);
        length += kept;
        at += (size_t)(step < 0 ? -step : step);
    }
    return length;
}

char *slab_utf8_repair(slab_arena *arena, const void *text, size_t size, bool drop_nuls,
                       size_t *length)
{
    size_t plain = 0;
    while (plain < size && ((const int8_t *)text)[plain] > 0) plain++;
    if (plain == size) {
        if (length) *length = size;
        return slab_arena_dup(arena, text, size);
    }
    size_t needed = repair(text, size, drop_nuls, NULL);
    char *copy = slab_arena_alloc(arena, needed + 1, 1);
    if (copy) repair(text, size, drop_nuls, copy);
    if (length) *length = needed;
    return copy;
}

char *slab_utf8_escape(slab_arena *arena, const char *text)
{
    size_t size = strlen(text);
    char *copy = slab_arena_alloc(arena, size + 1, 4), *out = copy;
    for (size_t at = 0; copy && at < size;) {
        int step = slab_utf8_length((const uint8_t *)text + at, size - at);
        if (step < 0) {
            out += snprintf(out, 5, "\\x%02x", (uint8_t)text[at++]);
        } else {
            out = mempcpy(out, text + at, (size_t)step);
            at += (size_t)step;
        }
    }
    return copy;
}
