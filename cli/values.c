#include "values.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double half_value(uint64_t bits)
{
    int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return bits & 0x8000 ? -size : size;
}

long double cli_number(slab_dtype type, const void *element)
{
    union {
        uint64_t bits;
        float single;
        double real;
    } value = {0};
    memcpy(&value, element, type.size);
    if (type.kind == SLAB_KIND_FLOAT)
        return type.size == 8 ? value.real : type.size == 4 ? value.single : half_value(value.bits);
    if (type.kind == SLAB_KIND_BOOL) return value.bits != 0;
    if (type.kind == SLAB_KIND_UINT) return value.bits;
    uint64_t sign = (uint64_t)1 << (8 * type.size - 1);
    return (int64_t)((value.bits ^ sign) - sign);
}

cli_text cli_text_of(slab_dtype type, const void *element)
{
    const uint8_t *data = element;
    size_t size = type.size, unit = type.kind == SLAB_KIND_UTF32 ? 4 : 1;
    if (cli_is_variable(type)) {
        const slab_string *string = element;
        data = (const uint8_t *)(string->size ? string->data : "");
        size = string->size;
    } else {
        while (size && memcmp(data + size - unit, &(uint32_t){0}, unit) == 0) size -= unit;
    }
    return (cli_text){data, data + size, unit == 4};
}

uint32_t cli_text_next(cli_text *text)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    uint32_t code;
    if (text->utf32) {
        memcpy(&code, text->at, 4);
        text->at += 4;
        return code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF) ? 0xFFFD : code;
    }
    uint8_t lead = *text->at++;
    int more = (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0);
    if (!more || lead >= 0xF8 || text->end - text->at < more) return lead;
    code = lead & (0x3F >> more);
    for (int i = 0; i < more; i++) {
        if ((text->at[i] & 0xC0) != 0x80) return lead;
        code = code << 6 | (text->at[i] & 0x3F);
    }
    if (code < least[more] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return lead;
    text->at += more;
    return code;
}

static void print_character(FILE *out, uint32_t code)
{
    static const uint8_t lead[] = {0x00, 0xC0, 0xE0, 0xF0};
    if (code < ' ' || (code >= 0x7F && code < 0xA0)) {
        fprintf(out, code == '\n' ? "\\n" : code == '\t' ? "\\t" : "\\u%04x", code);
        return;
    }
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    putc((int)(lead[more] | code >> (6 * more)), out);
    while (more--) putc((int)(0x80 | (code >> (6 * more) & 0x3F)), out);
}

static void print_text(FILE *out, cli_text text, bool quoted)
{
    if (quoted) putc('"', out);
    while (text.at < text.end) {
        uint32_t code = cli_text_next(&text);
        if (quoted && (code == '"' || code == '\\')) putc('\\', out);
        print_character(out, code);
    }
    if (quoted) putc('"', out);
}

static cli_text utf8(const void *text, size_t size)
{
    return (cli_text){text, (const uint8_t *)text + size, false};
}

void cli_print_string(FILE *out, const char *text)
{
    print_text(out, utf8(text, strlen(text)), true);
}

void cli_print_name(FILE *out, const char *text)
{
    print_text(out, utf8(text, strlen(text)), false);
}

/* In the fewest digits, of those usual for its size, that read back the same. */
static void print_float(FILE *out, uint32_t size, const void *element, bool json)
{
    double value = (double)cli_number((slab_dtype){SLAB_KIND_FLOAT, size, ""}, element);
    if (!isfinite(value)) {
        static const char *const names[][2] = {
            {"nan", "\"NaN\""}, {"inf", "\"Infinity\""}, {"-inf", "\"-Infinity\""}};
        fputs(names[isnan(value) ? 0 : value > 0 ? 1 : 2][json], out);
        return;
    }
    char text[32];
    for (int digits = size == 8 ? 15 : 6; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if ((size == 8 ? strtod(text, NULL) : strtof(text, NULL)) == value) break;
    }
    fprintf(out, strpbrk(text, ".e") ? "%s" : "%s.0", text);
}

/* False if the unit, or the year, is not one that a date can show. */
static bool print_date(FILE *out, const char *unit, int64_t count)
{
    static const struct {
        const char *name;
        int64_t seconds;
        int64_t ticks;
        int digits;
    } units[] = {{"D", 86400, 1, 0}, {"h", 3600, 1, 0},     {"m", 60, 1, 0},         {"s", 1, 1, 0},
                 {"ms", 1, 1000, 3}, {"us", 1, 1000000, 6}, {"ns", 1, 1000000000, 9}};
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        if (strcmp(unit, units[i].name) != 0) continue;
        int64_t ticks = units[i].ticks, fraction = (count % ticks + ticks) % ticks;
        time_t seconds;
        struct tm t;
        if (__builtin_mul_overflow(count / ticks - (count % ticks < 0), units[i].seconds,
                                   &seconds) ||
            !gmtime_r(&seconds, &t))
            return false;
        fprintf(out, "%04ld-%02d-%02d", t.tm_year + 1900L, t.tm_mon + 1, t.tm_mday);
        if (i > 0) fprintf(out, "T%02d:%02d:%02d", t.tm_hour, t.tm_min, t.tm_sec);
        if (fraction) fprintf(out, ".%0*" PRId64, units[i].digits, fraction);
        return true;
    }
    return false;
}

static void print_time(FILE *out, slab_dtype type, const void *element)
{
    int64_t count;
    memcpy(&count, element, sizeof count);
    if (count == INT64_MIN)
        fputs("NaT", out);
    else if (type.kind == SLAB_KIND_TIMEDELTA || !print_date(out, type.unit, count))
        fprintf(out, "%" PRId64 "[%s]", count, type.unit);
}

void cli_print_value(FILE *out, slab_dtype type, const void *element, bool json)
{
    const uint8_t *bytes = element;
    if (cli_is_text(type)) {
        print_text(out, cli_text_of(type, element), true);
    } else if (type.kind == SLAB_KIND_FLOAT) {
        print_float(out, type.size, element, json);
    } else if (type.kind == SLAB_KIND_BOOL) {
        fputs(*bytes ? "true" : "false", out);
    } else if (type.kind == SLAB_KIND_INT) {
        fprintf(out, "%" PRId64, (int64_t)cli_number(type, element));
    } else if (type.kind == SLAB_KIND_UINT) {
        fprintf(out, "%" PRIu64, (uint64_t)cli_number(type, element));
    } else if (type.kind == SLAB_KIND_COMPLEX) {
        putc('[', out);
        print_float(out, type.size / 2, bytes, json);
        putc(',', out);
        print_float(out, type.size / 2, bytes + type.size / 2, json);
        putc(']', out);
    } else {
        if (json) putc('"', out);
        if (type.kind != SLAB_KIND_OPAQUE) print_time(out, type, element);
        for (uint32_t i = 0; type.kind == SLAB_KIND_OPAQUE && i < type.size; i++)
            fprintf(out, i ? "%02x" : "0x%02x", bytes[i]);
        if (json) putc('"', out);
    }
}

/* Zarr's attributes may hold a bare NaN or Infinity, which strict JSON needs quoted. */
static void print_json(FILE *out, cli_text text, bool strict)
{
    static const char *const words[] = {"NaN", "Infinity", "-Infinity"};
    for (bool quoted = false, escaped = false; text.at < text.end;) {
        size_t skipped = 0;
        for (size_t i = 0; strict && !quoted && i < sizeof words / sizeof *words; i++) {
            if (strncmp((const char *)text.at, words[i], strlen(words[i])) != 0) continue;
            fprintf(out, "\"%s\"", words[i]);
            skipped = strlen(words[i]);
        }
        text.at += skipped;
        if (skipped) continue;
        uint32_t code = cli_text_next(&text);
        if (code == '"' && !escaped) quoted = !quoted;
        escaped = code == '\\' && !escaped;
        print_character(out, !quoted && code < ' ' ? ' ' : code);
    }
}

void cli_print_attr(FILE *out, const slab_attr *attr, bool json)
{
    if (attr->kind == SLAB_ATTR_TEXT) {
        print_text(out, utf8(attr->data, attr->count), true);
    } else if (attr->kind == SLAB_ATTR_JSON) {
        print_json(out, utf8(attr->data, attr->count), json);
    } else {
        if (attr->count != 1) putc('[', out);
        for (size_t i = 0; i < attr->count; i++) {
            if (i) fputs(", ", out);
            if (attr->kind == SLAB_ATTR_STRINGS)
                cli_print_string(out, ((const char *const *)attr->data)[i]);
            else
                cli_print_value(out, attr->dtype, (const char *)attr->data + i * attr->dtype.size,
                                json);
        }
        if (attr->count != 1) putc(']', out);
    }
}

void cli_print_lengths(FILE *out, const int64_t *lengths, int count)
{
    putc('[', out);
    for (int i = 0; i < count; i++) fprintf(out, i ? ", %" PRId64 : "%" PRId64, lengths[i]);
    putc(']', out);
}

void cli_print_size(FILE *out, double bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    size_t unit = 0;
    for (; bytes >= 999.5 && unit + 1 < sizeof units / sizeof *units; unit++) bytes /= 1000;
    fprintf(out, "%.3g %s", bytes, units[unit]);
}

cli_type_name cli_type(slab_dtype type)
{
    cli_type_name name;
    const char *word = NULL;
    switch (type.kind) {
    case SLAB_KIND_BOOL: return (cli_type_name){"bool"};
    case SLAB_KIND_STRING: return (cli_type_name){"string"};
    case SLAB_KIND_BLOB: return (cli_type_name){"bytes"};
    case SLAB_KIND_INT: word = "int"; break;
    case SLAB_KIND_UINT: word = "uint"; break;
    case SLAB_KIND_FLOAT: word = "float"; break;
    case SLAB_KIND_COMPLEX: word = "complex"; break;
    case SLAB_KIND_DATETIME: word = "datetime"; break;
    case SLAB_KIND_TIMEDELTA: word = "timedelta"; break;
    default: slab_dtype_name(type, name.text); return name;
    }
    snprintf(name.text, sizeof name.text, type.unit[0] ? "%s%u[%.15s]" : "%s%u", word,
             8 * type.size, type.unit);
    return name;
}
