#include "select/degrees.h"

#include "base/checked.h"
#include "select/value.h"

#include <math.h>

static bool is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

static bool is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

bool slab_degrees_heading_has(slab_strview heading, const char *words)
{
    for (size_t start = 0, end; start < heading.size; start = SLAB_MAX(end, start + 1)) {
        for (end = start; end < heading.size && is_upper(heading.at[end]);) end++;
        while (end < heading.size && is_lower(heading.at[end])) end++;
        if (slab_strview_among((slab_strview){heading.at + start, end - start}, words)) return true;
    }
    return false;
}

int slab_degrees_heading(slab_strview heading, slab_degrees_axis axis)
{
    static const char *const words[] = {"lat lats latitude latitudes",
                                        "lon lons long lng longitude longitudes"};
    if (slab_strview_among(slab_strview_trim(heading), words[axis])) return 2;
    return slab_degrees_heading_has(heading, words[axis]) &&
           !slab_degrees_heading_has(heading, words[!axis]) &&
           !slab_degrees_heading_has(heading, "name");
}

bool slab_degrees_heading_is_unusual(slab_strview heading)
{
    return slab_degrees_heading_has(heading, "rad radians") ||
           (slab_degrees_heading_has(heading, "s south w west") &&
            !slab_degrees_heading_has(heading, "n north e east"));
}

/* Takes one of `marks`, each of which ends with "|". */
static bool take(slab_strview *text, const char *marks)
{
    for (size_t size; *marks; marks += size + 1) {
        size = strcspn(marks, "|");
        if (size > text->size || memcmp(text->at, marks, size) != 0) continue;
        *text = (slab_strview){text->at + size, text->size - size};
        return true;
    }
    return false;
}

static void skip_spaces(slab_strview *text)
{
    while (take(text, " |\t|\u00a0|\u202f|")) continue;
}

/* 1 or -1 if a sign or a hemisphere comes next, else 0. */
static int take_sign(slab_strview *text, const char *positive, const char *negative)
{
    int sign = take(text, positive) ? 1 : take(text, negative) ? -1 : 0;
    skip_spaces(text);
    return sign;
}

/* A number without a sign, whose fraction may follow a comma. */
static bool take_number(slab_strview *text, double *out)
{
    char digits[64];
    size_t size = 0;
    for (; size < text->size && size < sizeof digits; size++) {
        char c = text->at[size], before = size ? digits[size - 1] : '\0';
        bool exponent = (c == 'e' || c == 'E') && size && size + 1 < text->size &&
                        strchr("+-0123456789", text->at[size + 1]);
        bool sign = (c == '+' || c == '-') && (before == 'e' || before == 'E');
        if (!(c >= '0' && c <= '9') && c != '.' && c != ',' && !exponent && !sign) break;
        digits[size] = (char)(c == ',' ? '.' : c);
    }
    if (!slab_strview_real((slab_strview){digits, size}, out)) return false;
    *text = (slab_strview){text->at + size, text->size - size};
    return true;
}

static bool parse(slab_strview text, slab_degrees_axis axis, double *out)
{
    static const char *const positive[] = {"N|n|", "E|e|"}, *const negative[] = {"S|s|", "W|w|"};
    static const char *const marks[] = {"°|º|:|", "'|′|’|:|", "''|\"|″|”|"};
    static const double parts[] = {1, 60, 3600};
    skip_spaces(&text);
    int side = take_sign(&text, positive[axis], negative[axis]);
    int sign = take_sign(&text, "+|", "-|−|–|"), count = 0;
    double number = 0, before = 0;
    for (*out = 0; count < 3 && take_number(&text, &number); count++) {
        if (count > 0 && (number >= 60 || before != floor(before))) return false;
        *out += number / parts[count];
        before = number;
        skip_spaces(&text);
        take(&text, marks[count]);
        skip_spaces(&text);
    }
    if (!side) side = take_sign(&text, positive[axis], negative[axis]);
    if (sign < 0 || side < 0) *out = -*out;
    /* -5 W may be either. */
    return count > 0 && text.size == 0 && !(sign && side < 0);
}

bool slab_degrees_of(const slab_value *value, slab_degrees_axis axis, double *out)
{
    char unused[64];
    if (value->kind != SLAB_VALUE_TEXT) return slab_value_real(value, out);
    return parse(slab_value_text(value, unused), axis, out);
}
