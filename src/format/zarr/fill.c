/* Fill values. */
#include "base/utf8.h"
#include "codec/half.h"
#include "format/zarr/array.h"

#include <stdlib.h>

void slab_zarr_store_float(double value, uint32_t size, void *out)
{
    if (size == 2)
        memcpy(out, &(uint16_t){slab_half_from(value)}, 2);
    else if (size == 4)
        memcpy(out, &(float){(float)value}, 4);
    else
        memcpy(out, &value, 8);
}

/* Some writers put numbers in quotes. Gives the number, which then lies in `word`. */
static slab_json_token without_quotes(slab_json_token value, slab_json_word *word)
{
    if (slab_json_token_type(value) != '"') return value;
    *word = slab_json_token_word(value);
    if (strcmp(word->text, "nan") == 0) *word = (slab_json_word){"NaN"};
    slab_json_scanner scan = slab_json_scanner_over(word->text, strlen(word->text));
    slab_json_token inner = slab_json_next_value(&scan);
    return scan.at == scan.end ? inner : (slab_json_token){0};
}

static bool read_float(slab_json_token value, uint32_t size, void *out)
{
    slab_json_word word = slab_json_token_word(value);
    if (strncmp(word.text, "0x", 2) == 0) { /* the bits, not a hexadecimal float */
        size_t digits = strspn(word.text + 2, "0123456789abcdefABCDEF");
        if (digits != 2 * (size_t)size || word.text[2 + digits]) return false;
        memcpy(out, &(uint64_t){strtoull(word.text + 2, NULL, 16)}, size);
        return true;
    }
    double number;
    if (!slab_json_token_double(without_quotes(value, &word), &number)) return false;
    slab_zarr_store_float(number, size, out);
    return true;
}

static bool read_integer(slab_json_token value, bool is_signed, uint32_t size, void *out)
{
    slab_json_word word;
    value = without_quotes(value, &word);
    uint64_t bits, largest = UINT64_MAX >> (64 - 8 * size + is_signed);
    int64_t number;
    if (slab_json_token_uint(value, &bits)) {
        if (bits > largest) return false;
    } else {
        if (!is_signed || !slab_json_token_int(value, &number) || ~(uint64_t)number > largest)
            return false;
        bits = (uint64_t)number;
    }
    memcpy(out, &bits, size);
    return true;
}

bool slab_zarr_number(slab_json_token value, slab_dtype type, void *out)
{
    slab_json_items parts = slab_json_token_items(value);
    uint32_t half = type.size / 2;
    switch (type.kind) {
    case SLAB_KIND_BOOL: {
        uint64_t truth = slab_json_token_type(value) == 't';
        if (!truth && slab_json_token_type(value) != 'f' && !slab_json_token_uint(value, &truth))
            return false;
        *(uint8_t *)out = truth != 0;
        return true;
    }
    case SLAB_KIND_DATETIME:
    case SLAB_KIND_TIMEDELTA:
        if (!slab_json_token_is(value, "NaT")) return read_integer(value, true, 8, out);
        memcpy(out, &(int64_t){INT64_MIN}, 8);
        return true;
    case SLAB_KIND_INT: return read_integer(value, true, type.size, out);
    case SLAB_KIND_UINT: return read_integer(value, false, type.size, out);
    case SLAB_KIND_FLOAT: return read_float(value, type.size, out);
    case SLAB_KIND_COMPLEX:
        memset(out, 0, type.size);
        if (slab_json_token_type(value) != '[') return read_float(value, half, out);
        return slab_json_items_next(&parts) && read_float(parts.value, half, out) &&
               slab_json_items_next(&parts) &&
               read_float(parts.value, half, (uint8_t *)out + half) &&
               !slab_json_items_next(&parts);
    default: return false;
    }
}

static bool add_utf32(const slab_buf *text, slab_buf *out)
{
    const uint8_t *bytes = (const uint8_t *)text->data;
    for (size_t at = 0; at < text->size;) {
        uint32_t code;
        int length = slab_utf8_decode(bytes + at, text->size - at, &code);
        if (length < 0) return false;
        slab_buf_le(out, code, 4);
        at += (size_t)length;
    }
    return true;
}

/* Appends the bytes of a string or raw element, without padding. */
static bool read_bytes(slab_json_token value, slab_kind kind, slab_buf *out)
{
    uint64_t number;
    if (slab_json_token_type(value) == '[' && kind != SLAB_KIND_STRING && kind != SLAB_KIND_UTF32) {
        for (slab_json_items items = slab_json_token_items(value); slab_json_items_next(&items);) {
            if (!slab_json_token_uint(items.value, &number) || number > 255) return false;
            slab_buf_le(out, number, 1);
        }
        return true;
    }
    if (slab_json_token_type(value) != '"') {
        /* zarr-python 2 gave every type the default 0. Version 3 reads a string's as "0". */
        double any;
        if (kind != SLAB_KIND_STRING) return slab_json_token_uint(value, &number) && number == 0;
        slab_buf_add(out, value.data, value.size);
        return slab_json_token_double(value, &any);
    }
    slab_buf text = {0};
    slab_json_token_unquote(value, kind == SLAB_KIND_STRING ? out : &text);
    bool valid = true;
    if (text.failed)
        out->failed = true;
    else if (kind == SLAB_KIND_UTF32)
        valid = add_utf32(&text, out);
    else if (text.size)
        valid = slab_buf_unbase64(out, text.data, text.size);
    slab_buf_release(&text);
    return valid;
}

bool slab_zarr_read_element(slab_json_token value, slab_dtype type, slab_buf *out)
{
    size_t end = out->size + type.size;
    bool bytes = strchr("SUV", (char)type.kind);
    if (bytes && (!read_bytes(value, type.kind, out) || out->size > end)) return false;
    size_t rest = end - out->size;
    void *room = slab_buf_extend(out, rest);
    if (room) memset(room, 0, rest);
    return bytes || !room || slab_zarr_number(value, type, room);
}

slab_status slab_zarr_fill(slab_zarr_array *array, slab_error *err)
{
    if (array->layout->fill) return SLAB_OK; /* a record's came with its type */
    slab_dtype type = array->layout->type;
    if (!slab_json_token_type(array->fill)) {
        /* Version 3 allows no null, but GDAL writes one for an array without a nodata value. */
        if (array->version != 2 && !array->fill.data)
            return slab_fail(err, SLAB_ERR_FORMAT, "fill_value is missing");
        /* zarr-python leaves out chunks of NaT, and reads the rest of what is absent as zeros. */
        static const int64_t not_a_time = INT64_MIN;
        if (type.kind == SLAB_KIND_DATETIME || type.kind == SLAB_KIND_TIMEDELTA)
            array->layout->fill = &not_a_time;
        return SLAB_OK;
    }
    bool variable = slab_dtype_is_variable(type), valid;
    slab_buf bytes = {0};
    if (variable || type.kind == SLAB_KIND_CHARS || type.kind == SLAB_KIND_UTF32 ||
        type.kind == SLAB_KIND_OPAQUE) {
        bool plain = array->plain_fill && type.kind == SLAB_KIND_CHARS &&
                     slab_json_token_type(array->fill) == '"';
        valid = read_bytes(array->fill, plain ? SLAB_KIND_STRING : type.kind, &bytes) &&
                (variable || bytes.size <= type.size);
    } else {
        void *room = slab_buf_extend(&bytes, type.size);
        valid = room && slab_zarr_number(array->fill, type, room);
    }
    slab_status rc = slab_buf_status(&bytes, err);
    if (rc == SLAB_OK && !valid) {
        char name[32];
        slab_dtype_name(type, name);
        rc = slab_fail(err, SLAB_ERR_FORMAT, "fill_value %s is not a value of type %s",
                       slab_json_token_show(array->fill).text, name);
    }
    if (rc == SLAB_OK && bytes.size) {
        void *fill = slab_arena_alloc(array->arena, 1, type.size);
        slab_string string = {NULL, bytes.size};
        if (variable) string.data = slab_arena_dup(array->arena, bytes.data, bytes.size);
        if (!fill || (variable && !string.data))
            rc = slab_fail_memory(err);
        else if (variable)
            memcpy(fill, &string, sizeof string);
        else
            memcpy(fill, bytes.data, bytes.size);
        array->layout->fill = fill;
    }
    slab_buf_release(&bytes);
    return rc;
}
