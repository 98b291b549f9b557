/* From a url to a manifest, by whichever format it has. */
#ifndef SLAB_FORMAT_OPEN_H
#define SLAB_FORMAT_OPEN_H

#include "format/format.h"

/* Tells the format of `url` by its content and returns its sealed manifest, with a copy of the
 * queries that apply to it. Messages name the url. `options` may be NULL. */
SLAB_CHECK slab_status slab_format_open(const slab_io *io, slab_pool *pool, const char *url,
                                        const slab_format_options *options, slab_manifest **out,
                                        slab_error *err);

/* The same for the arguments of slab_open_references. */
SLAB_CHECK slab_status slab_format_open_references(const slab_io *io, const char *json, size_t size,
                                                   const slab_reference_columns *columns,
                                                   size_t column_count, const char *origin,
                                                   slab_manifest **out, slab_error *err);

/* As slab_detect_format. */
SLAB_CHECK slab_status slab_format_detect(const slab_io *io, slab_pool *pool, const char *url,
                                          const char **name, slab_error *err);

#endif
