/* Icechunk repositories, versions 1 and 2. Opening reads one snapshot. An array's map lists its
 * manifests, which are the pages of its chunk table.
 *
 * A map's `loader_args` are a count of pages in 4 bytes; for each, its manifest's ID, the array's
 * node ID, and a range of chunks for each axis as two numbers of 4 bytes; and then the rules. */
#ifndef SLAB_FORMAT_ICECHUNK_ICECHUNK_H
#define SLAB_FORMAT_ICECHUNK_ICECHUNK_H

#include "format/format.h"

enum { SLAB_ICECHUNK_ID = 12, SLAB_ICECHUNK_NODE_ID = 8 };
typedef enum slab_icechunk_file_type {
    SLAB_ICECHUNK_SNAPSHOT = 1,
    SLAB_ICECHUNK_MANIFEST = 2,
    SLAB_ICECHUNK_REPO = 6
} slab_icechunk_file_type;

SLAB_CHECK slab_status slab_icechunk_open(const slab_format_request *request, slab_error *err);
/* As the loaders `page_of` and `page`. */
int64_t slab_icechunk_page_of(const slab_part *part, const int64_t *cell, int64_t likely);
SLAB_CHECK slab_status slab_icechunk_page(const slab_io *io, const slab_part *part, int64_t page,
                                          slab_buf *out, slab_error *err);

/* Appends an ID's twenty letters. */
void slab_icechunk_put_id(slab_buf *out, const uint8_t *id);
/* Fetches <repository>/<folder><ID>, where `id` may be NULL, and gives the FlatBuffer in it. */
SLAB_CHECK slab_status slab_icechunk_fetch(const slab_io *io, const char *repository,
                                           const char *folder, const uint8_t *id,
                                           slab_icechunk_file_type type, slab_buf *out,
                                           slab_error *err);

/* Rules for virtual chunks are pairs of texts, each ended by NUL: "" and a prefix that the user
 * named, or a container's name and its prefix. */
SLAB_CHECK slab_status slab_icechunk_add_prefixes(const slab_format_request *request,
                                                  slab_buf *rules, slab_error *err);
/* Appends the kind and text of a page's target for `location`. */
void slab_icechunk_follow(slab_cursor rules, const char *repository, const char *location,
                          slab_buf *out);

#endif
