#include "base/json.h"

#include <limits.h>
#include <math.h>
#include <string.h>

static size_t line_at(const char *text, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < offset; i++) line += text[i] == '\n';
    return line;
}

slab_status slab_json_parse(const char *text, size_t size, json_object **out, slab_error *err)
{
    *out = NULL;
    if (size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0) text += 3, size -= 3;
    if (size >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0))
        return slab_fail(err, SLAB_ERR_FORMAT, "JSON must be UTF-8, but this is UTF-16");
    if (size == 0) return slab_fail(err, SLAB_ERR_FORMAT, "invalid JSON: it is empty");
    if (size >= INT_MAX) return slab_fail(err, SLAB_ERR_FORMAT, "JSON longer than 2 GB");
    json_tokener *tokener = json_tokener_new_ex(SLAB_MAX_JSON_DEPTH);
    if (!tokener) return slab_fail_memory(err);

    json_object *value = json_tokener_parse_ex(tokener, text, (int)size);
    size_t end = json_tokener_get_parse_end(tokener);
    /* A bare number or word is complete only once the tokener sees the end. */
    if (json_tokener_get_error(tokener) == json_tokener_continue)
        value = json_tokener_parse_ex(tokener, "", 1);
    enum json_tokener_error problem = json_tokener_get_error(tokener);
    json_tokener_free(tokener);

    while (problem == json_tokener_success && end < size && strchr(" \t\r\n", text[end])) end++;
    if (problem == json_tokener_success && end >= size) {
        *out = value;
        return SLAB_OK;
    }
    json_object_put(value);
    return slab_fail(err, SLAB_ERR_FORMAT, "invalid JSON on line %zu: %s",
                     line_at(text, end < size ? end : size),
                     problem == json_tokener_success ? "more text follows the value"
                                                     : json_tokener_error_desc(problem));
}

json_object *slab_json_get(const json_object *object, const char *key)
{
    json_object *member = NULL;
    return json_object_object_get_ex(object, key, &member) ? member : NULL;
}

const char *slab_json_string(json_object *value)
{
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
}

bool slab_json_int(const json_object *value, int64_t *out)
{
    if (json_object_is_type(value, json_type_int)) {
        *out = json_object_get_int64(value); /* clamps */
        return *out < INT64_MAX || json_object_get_uint64(value) == INT64_MAX;
    }
    if (!json_object_is_type(value, json_type_double)) return false;
    double number = json_object_get_double(value);
    if (!(fabs(number) <= 0x1p53) || number != trunc(number)) return false;
    *out = (int64_t)number;
    return true;
}

const char *slab_json_text(json_object *value)
{
    return json_object_to_json_string_ext(value,
                                          JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
}
