/* The least that is needed to read one box of one variable. */
#ifndef SLAB_MANIFEST_EXCERPT_H
#define SLAB_MANIFEST_EXCERPT_H

#include "manifest/manifest.h"

/* A sealed manifest of `var` alone, with no attributes and a window from `start` to `stop`. Does no
 * I/O, and takes time in proportion to what it keeps, apart from binary searches. */
SLAB_CHECK slab_status slab_manifest_excerpt(const slab_manifest *manifest, const slab_var *var,
                                             const int64_t *start, const int64_t *stop,
                                             slab_manifest **out, slab_error *err);

#endif
