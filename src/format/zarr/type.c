/* Data types. */
#include "base/checked.h"
#include "format/zarr/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Version 3's core types, which NumPy knows by the same names. */
static const char *type_string_of(const char *name)
{
    static const char *const names[][2] = {
        {"bool", "b1"},      {"int8", "i1"},        {"int16", "i2"},   {"int32", "i4"},
        {"int64", "i8"},     {"uint8", "u1"},       {"uint16", "u2"},  {"uint32", "u4"},
        {"uint64", "u8"},    {"float16", "f2"},     {"float32", "f4"}, {"float64", "f8"},
        {"complex64", "c8"}, {"complex128", "c16"},
    };
    for (size_t i = 0; i < SLAB_COUNT(names); i++) {
        if (strcmp(name, names[i][0]) == 0) return names[i][1];
    }
    return NULL;
}

bool slab_zarr_numpy_type(const char *text, slab_stored_type *out)
{
    const char *named = type_string_of(text);
    return slab_dtype_parse(named ? named : text, &out->type, &out->big_endian);
}

static bool time_type(char kind, slab_json_token config, slab_stored_type *out)
{
    slab_json_word unit = slab_json_token_word(slab_json_token_get(config, "unit"));
    int64_t scale;
    if (!slab_json_token_int(slab_json_token_get(config, "scale_factor"), &scale) || scale < 1)
        return false;
    const char *name = strcmp(unit.text, "\xCE\xBCs") == 0 ? "us" : unit.text;
    char text[sizeof unit + 32];
    if (strcmp(name, "generic") == 0)
        snprintf(text, sizeof text, "%c8", kind);
    else if (scale == 1)
        snprintf(text, sizeof text, "%c8[%s]", kind, name);
    else
        snprintf(text, sizeof text, "%c8[%" PRId64 "%s]", kind, scale, name);
    return slab_zarr_numpy_type(text, out);
}

static bool sized_type(slab_kind kind, uint64_t size, slab_stored_type *out)
{
    out->type = (slab_dtype){kind, (uint32_t)size, ""};
    return size <= SLAB_MAX_ITEM_SIZE && slab_dtype_valid(out->type);
}

static bool v3_type(const slab_zarr_named *named, slab_stored_type *out)
{
    const char *name = named->name.text;
    uint64_t size;
    if (!slab_json_token_uint(slab_json_token_get(named->config, "length_bytes"), &size)) size = 0;
    if (type_string_of(name)) return slab_zarr_numpy_type(name, out);
    if (strcmp(name, "numpy.datetime64") == 0) return time_type('M', named->config, out);
    if (strcmp(name, "numpy.timedelta64") == 0) return time_type('m', named->config, out);
    if (strcmp(name, "fixed_length_utf32") == 0) return sized_type(SLAB_KIND_UTF32, size, out);
    if (strcmp(name, "null_terminated_bytes") == 0) return sized_type(SLAB_KIND_CHARS, size, out);
    if (strcmp(name, "raw_bytes") == 0) return sized_type(SLAB_KIND_OPAQUE, size, out);
    if (strcmp(name, "string") == 0) return sized_type(SLAB_KIND_STRING, sizeof(slab_string), out);
    if (strcmp(name, "bytes") == 0 || strcmp(name, "variable_length_bytes") == 0)
        return sized_type(SLAB_KIND_BLOB, sizeof(slab_string), out);
    if (name[0] != 'r' || name[1 + strspn(name + 1, "0123456789")]) return false;
    uint64_t bits = strtoull(name + 1, NULL, 10);
    return bits % 8 == 0 && sized_type(SLAB_KIND_OPAQUE, bits / 8, out);
}

bool slab_zarr_v3_type(slab_json_token type, slab_stored_type *out)
{
    slab_zarr_named named;
    return slab_zarr_named_of(type, "data_type", &named, NULL) == SLAB_OK && v3_type(&named, out);
}
/* What "|O" holds is up to its first codec, and the pipeline refuses those that are not text. */
static slab_dtype object_type(slab_json_token doc)
{
    slab_json_items filters = slab_json_token_items(slab_json_token_get(doc, "filters"));
    slab_json_token first =
        slab_json_items_next(&filters) ? filters.value : slab_json_token_get(doc, "compressor");
    if (slab_json_token_is(slab_json_token_get(first, "id"), "vlen-bytes"))
        return SLAB_DTYPE(BLOB, sizeof(slab_string));
    return SLAB_DTYPE_STRING;
}

slab_status slab_zarr_type(slab_zarr_array *array, slab_error *err)
{
    slab_stored_type stored = {0};
    slab_json_token token = slab_zarr_member(array, array->version == 3 ? "data_type" : "dtype");
    bool known = true;
    if (slab_zarr_is_record(token)) return slab_zarr_record(array, token, err);
    if (array->version == 3) {
        slab_zarr_named named;
        SLAB_TRY(slab_zarr_named_of(token, "data_type", &named, err));
        known = v3_type(&named, &stored);
    } else if (slab_json_token_type(token) != '"') {
        return slab_fail(err, SLAB_ERR_FORMAT, "dtype must be a type string, not %s",
                         slab_json_token_show(token).text);
    } else if (slab_json_token_is(token, "|O") || slab_json_token_is(token, "O")) {
        stored.type = object_type(array->doc);
    } else {
        known = slab_zarr_numpy_type(slab_json_token_word(token).text, &stored);
    }
    if (!known)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "the data type %s is not supported",
                         slab_json_token_show(token).text);
    array->layout->type = stored.type;
    array->layout->big_endian = stored.big_endian;
    return SLAB_OK;
}
