#include "select/text.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

slab_strview slab_strview_trim(slab_strview text)
{
    while (text.size > 0 && is_space(text.at[text.size - 1])) text.size--;
    for (; text.size > 0 && is_space(text.at[0]); text.size--) text.at++;
    return text;
}

slab_strview slab_strview_next(slab_strview *rest, char separator)
{
    const char *found = memchr(rest->at, separator, rest->size);
    slab_strview text = {rest->at, found ? (size_t)(found - rest->at) : rest->size};
    *rest = found ? (slab_strview){found + 1, rest->size - text.size - 1} : (slab_strview){0};
    return slab_strview_trim(text);
}

bool slab_strview_integer(slab_strview text, __int128 *out)
{
    size_t first = text.size > 0 && (text.at[0] == '-' || text.at[0] == '+');
    if (text.size == first || text.size > first + 20) return false;
    *out = 0;
    for (size_t i = first; i < text.size; i++) {
        if (text.at[i] < '0' || text.at[i] > '9') return false;
        *out = *out * 10 + (text.at[i] - '0');
    }
    if (text.at[0] == '-') *out = -*out;
    return true;
}

bool slab_strview_real(slab_strview text, double *out)
{
    char copy[64], *end;
    if (text.size == 0 || text.size >= sizeof copy) return false;
    memcpy(copy, text.at, text.size);
    copy[text.size] = '\0';
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return false;
    *out = strtod_l(copy, &end, plain);
    freelocale(plain);
    return end == copy + text.size && !isnan(*out);
}

static bool equals_lower(slab_strview text, slab_strview word)
{
    for (size_t i = 0; i < text.size && text.size == word.size; i++) {
        char c = text.at[i];
        if ((c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c) != word.at[i]) return false;
    }
    return text.size == word.size;
}

bool slab_strview_among(slab_strview text, const char *words)
{
    for (slab_strview rest = slab_strview_of(words); rest.at;)
        if (equals_lower(text, slab_strview_next(&rest, ' '))) return true;
    return false;
}
