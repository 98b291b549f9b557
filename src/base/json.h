/* JSON documents, through json-c. */
#ifndef SLAB_BASE_JSON_H
#define SLAB_BASE_JSON_H

#include "base/json_read.h"

#include <json-c/json.h>

/* Parses one value, with NaN and Infinity and after any byte order mark. `*out` is NULL for JSON
 * null; release it with json_object_put. The message gives the cause and the line. */
SLAB_CHECK slab_status slab_json_parse(const char *text, size_t size, json_object **out,
                                       slab_error *err);

/* The member `key`; NULL if it is absent or null, or `object` is not an object. */
json_object *slab_json_get(const json_object *object, const char *key);
/* NULL unless `value` is a string. */
const char *slab_json_string(json_object *value);
/* False unless `value` is a whole number that fits. */
bool slab_json_int(const json_object *value, int64_t *out);
/* Compact text, valid while `value` is; NULL without memory. */
const char *slab_json_text(json_object *value);

#endif
