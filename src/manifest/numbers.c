#include "manifest/numbers.h"

#include "base/json_read.h"

#include <math.h>

#define F8 SLAB_DTYPE(FLOAT, 8)
#define I8 SLAB_DTYPE(INT, 8)
#define U8 SLAB_DTYPE(UINT, 8)
#define DIGITS "0123456789"

static void add_number(slab_attr_numbers *out, const void *value, slab_dtype type)
{
    if (out->count == 0) {
        out->type = type;
        slab_cast(&out->bits, I8, value, type, 1);
    }
    if (out->count < SLAB_MAX_MASKS) slab_cast(&out->values[out->count], F8, value, type, 1);
    out->count++;
}

/* As in Python, it is how a number is written that makes it an integer. */
static void add_json(slab_attr_numbers *out, slab_json_token token)
{
    char type = slab_json_token_type(token);
    if (!type) return;
    bool digits = true;
    for (size_t i = type == '-'; i < token.size; i++)
        digits &= strchr(DIGITS, token.data[i]) != NULL;
    int64_t whole = type == 't';
    uint64_t large;
    double real;
    if (type == 't' || type == 'f' || (digits && slab_json_token_int(token, &whole)))
        add_number(out, &whole, I8);
    else if (digits && slab_json_token_uint(token, &large))
        add_number(out, &large, U8);
    else if (slab_json_token_double(token, &real))
        add_number(out, &real, F8);
    else
        out->other = true;
}

/* A decimal number as C, Fortran or CDL writes it. */
static bool add_word(slab_attr_numbers *out, const char *text, size_t size)
{
    char word[64];
    if (size >= sizeof word) return false;
    size_t at = strspn(text, "+-") > 0, whole = strspn(text + at, DIGITS), fraction = 0;
    at += whole;
    if (text[at] == '.') at += 1 + (fraction = strspn(text + at + 1, DIGITS));
    if (whole + fraction == 0) return false;
    memcpy(word, text, size);
    if (at < size && strchr("eEdD", text[at])) {
        size_t sign = strspn(text + at + 1, "+-") > 0, power = strspn(text + at + 1 + sign, DIGITS);
        if (power) {
            word[at] = 'e';
            at += 1 + sign + power;
        }
    }
    if (at != size && !(at + 1 == size && strchr("fFdDsSbBlL", text[at]))) return false;
    /* The scanner's parser ignores the locale, and wants a minus or a digit first. */
    char plain[sizeof word + 2] = {text[0] == '-' ? '-' : '0', '0'};
    size_t sign = text[0] == '-' || text[0] == '+';
    memcpy(plain + 2, word + sign, at - sign);
    add_json(out, (slab_json_token){plain, 2 + at - sign});
    return true;
}

static bool add_words(slab_attr_numbers *out, const char *text)
{
    static const char gaps[] = " \t\r\n";
    /* A comma with no space after it may be a decimal one. */
    while (*(text += strspn(text, gaps))) {
        size_t size = strcspn(text, gaps);
        if (!add_word(out, text, size - (text[size - 1] == ','))) return false;
        text += size;
    }
    return true;
}

slab_attr_numbers slab_attr_numbers_of(const slab_attr *attr)
{
    slab_attr_numbers out = {.present = attr != NULL};
    if (!attr) return out;
    if (attr->kind == SLAB_ATTR_VALUES && slab_dtype_is_number(attr->dtype)) {
        for (size_t i = 0; i < attr->count; i++)
            add_number(&out, (const uint8_t *)attr->data + i * attr->dtype.size, attr->dtype);
    } else if (attr->kind == SLAB_ATTR_VALUES && attr->dtype.kind == SLAB_KIND_COMPLEX &&
               attr->count == 1) {
        double parts[2];
        slab_cast(parts, SLAB_DTYPE(COMPLEX, 16), attr->data, attr->dtype, 1);
        if (parts[1] == 0) add_number(&out, parts, F8);
    } else if (attr->kind == SLAB_ATTR_JSON) {
        slab_json_scanner scan = slab_json_scanner_over(attr->data, attr->count);
        slab_json_token value = slab_json_next_value(&scan);
        if (scan.problem) return (slab_attr_numbers){.present = true, .other = true};
        out.weak = true;
        out.listed = slab_json_token_type(value) == '[';
        if (!out.listed) add_json(&out, value);
        for (slab_json_items items = slab_json_token_items(value);
             out.listed && slab_json_items_next(&items);)
            add_json(&out, items.value);
    } else {
        bool numeric = attr->kind != SLAB_ATTR_TEXT || add_words(&out, attr->data);
        for (size_t i = 0; numeric && attr->kind == SLAB_ATTR_STRINGS && i < attr->count; i++)
            numeric = add_words(&out, ((const char *const *)attr->data)[i]);
        if (!numeric) out.count = 0;
        out.other = true;
    }
    return out;
}

/* Integers must come through exactly. */
static bool cast_exactly(const slab_attr_numbers *number, slab_dtype to, void *out)
{
    bool whole = number->type.kind != SLAB_KIND_FLOAT;
    slab_dtype from = !whole ? F8 : number->type.kind == SLAB_KIND_UINT ? U8 : I8;
    const void *value = whole ? (const void *)&number->bits : (const void *)number->values;
    double after;
    uint64_t back = 0;
    slab_cast(out, to, value, from, 1);
    slab_cast(&after, F8, out, to, 1);
    slab_cast(&back, from, out, to, 1);
    return to.kind == SLAB_KIND_FLOAT ||
           (number->values[0] == after && memcmp(&back, value, sizeof back) == 0);
}

/* In Zarr 3, xarray gives a float as the base64 of a double, and a complex number as two. */
static bool from_base64(const slab_attr *attr, slab_dtype type, void *out)
{
    static const char gaps[] = "[], \"";
    slab_dtype part = SLAB_DTYPE(FLOAT, slab_dtype_word(type));
    const char *text = attr->data;
    for (uint32_t at = 0; at < type.size; at += part.size) {
        text += strspn(text, gaps);
        size_t size = strcspn(text, gaps);
        /* Room enough that nothing is allocated. */
        char room[64];
        slab_buf bytes = {room, 0, sizeof room, false};
        if (size != 12 || !slab_buf_unbase64(&bytes, text, size) || bytes.size != 8) return false;
        slab_cast((char *)out + at, part, room, F8, 1);
        text += size;
    }
    return true;
}

bool slab_attr_element(const slab_attr *attr, slab_dtype type, void *out)
{
    if (slab_dtype_is_variable(type)) return false;
    if (attr->kind == SLAB_ATTR_VALUES && attr->count == 1 && slab_dtype_equal(attr->dtype, type))
        return memcpy(out, attr->data, type.size);
    if (attr->kind == SLAB_ATTR_TEXT && type.kind == SLAB_KIND_CHARS && attr->count <= type.size)
        return memcpy(memset(out, 0, type.size), attr->data, attr->count);
    bool packed = (attr->kind == SLAB_ATTR_TEXT && type.kind == SLAB_KIND_FLOAT) ||
                  (attr->kind == SLAB_ATTR_JSON && type.kind == SLAB_KIND_COMPLEX);
    if (packed && from_base64(attr, type, out)) return true;
    slab_attr_numbers number = slab_attr_numbers_of(attr);
    return slab_dtype_is_number(type) && number.count == 1 && !number.listed &&
           cast_exactly(&number, type, out);
}
