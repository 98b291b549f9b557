#include "values.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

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

/* The printers have no way to fail, and output with a piece missing must not pass for whole. */
static void print_owned(FILE *out, slab_status rc, char *text, const slab_error *err)
{
    if (rc != SLAB_OK) {
        fprintf(stderr, "hyperslab: %s\n", err->message);
        exit(EXIT_FAILURE);
    }
    fputs(text, out);
    slab_free(text);
}

static void print_attr(FILE *out, const slab_attr *attr, slab_text_style style)
{
    char *text = NULL;
    slab_error err;
    slab_status rc = slab_attr_text(attr, style, &text, &err);
    print_owned(out, rc, text, &err);
}

void cli_print_string(FILE *out, const char *text)
{
    print_attr(out, &(slab_attr){.kind = SLAB_ATTR_TEXT, .count = strlen(text), .data = text},
               SLAB_TEXT_JSON);
}

void cli_print_name(FILE *out, const char *text)
{
    print_attr(out, &(slab_attr){.kind = SLAB_ATTR_TEXT, .count = strlen(text), .data = text},
               SLAB_TEXT_UNQUOTED);
}

void cli_print_value(FILE *out, slab_dtype type, const void *element, bool json)
{
    char *text = NULL;
    slab_error err;
    slab_status rc =
        slab_element_text(type, element, json ? SLAB_TEXT_JSON : SLAB_TEXT_PLAIN, &text, &err);
    print_owned(out, rc, text, &err);
}

void cli_print_attr(FILE *out, const slab_attr *attr, bool json)
{
    print_attr(out, attr, json ? SLAB_TEXT_JSON : SLAB_TEXT_PLAIN);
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
