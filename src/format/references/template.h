/* The part of Jinja that references use: text with {{ expressions }}.
 *
 * An expression has whole numbers, strings, names, brackets, + - * / // % ** and ~, the filters
 * int, string and format, and calls of a template with named arguments. Anything else is refused,
 * as is an undefined name, which Jinja would render as nothing. */
#ifndef SLAB_FORMAT_REFERENCES_TEMPLATE_H
#define SLAB_FORMAT_REFERENCES_TEMPLATE_H

#include "base/arena.h"
#include "base/hash.h"
#include "base/json_read.h"

#define SLAB_MAX_TEMPLATE_DEPTH 32
/* The text that one rendering may produce, its intermediate values included. */
#define SLAB_MAX_TEMPLATE_TEXT 65536

typedef struct slab_binding {
    const char *name;
    const char *text; /* NULL for `number` */
    int64_t number;
} slab_binding;

/* The file's "templates". Zero-initialise. */
typedef struct slab_templates {
    slab_arena arena;
    slab_dict places;
    const char **texts;
    size_t count;
    slab_buf strings; /* the values of the rendering in progress */
} slab_templates;

/* `object` may be absent. */
SLAB_CHECK slab_status slab_templates_init(slab_templates *templates, slab_json_token object,
                                           slab_error *err);
/* Replaces the contents of `out`. Messages quote only what is between braces, because the rest may
 * be a secret query. */
SLAB_CHECK slab_status slab_templates_render(slab_templates *templates, const char *text,
                                             const slab_binding *bindings, size_t binding_count,
                                             slab_buf *out, slab_error *err);
void slab_templates_release(slab_templates *templates);

/* Reads decimal digits with an optional sign and spaces around. */
bool slab_templates_int(const char *text, size_t size, int64_t *out);

#endif
