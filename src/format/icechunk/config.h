/* The named containers of virtual chunks in a repository's configuration. */
#ifndef SLAB_FORMAT_ICECHUNK_CONFIG_H
#define SLAB_FORMAT_ICECHUNK_CONFIG_H

#include "base/bytes.h"

/* Each appends names and prefixes to `rules`: from version 1's config.yaml, as icechunk writes it,
 * or from version 2's FlexBuffer. */
void slab_icechunk_containers_1(const char *yaml, slab_buf *rules);
void slab_icechunk_containers_2(slab_cursor config, slab_buf *rules);

#endif
