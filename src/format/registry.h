/* The table of formats. */
#ifndef SLAB_FORMAT_REGISTRY_H
#define SLAB_FORMAT_REGISTRY_H

#include "format/format.h"

/* In the order in which they are tried. A row without a name ends them. */
extern const slab_format_ops slab_formats[];

/* The first row of that name, or NULL. */
const slab_format_ops *slab_format_named(const char *name);
/* The extension of `name`, if it is one of a format's; else NULL. */
const char *slab_format_extension(const char *name);
/* Whether a folder that holds `name` is one source. */
bool slab_format_is_marker(const char *name);
/* Whether a file that starts so is of a format that has extensions, and so belongs in a pile. */
bool slab_format_is_data(const uint8_t *head, size_t size);

#endif
