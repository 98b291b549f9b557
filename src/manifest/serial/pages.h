/* Chunk tables as an index file stores them.
 *
 * A table is cut into pages that lie end to end, and an INDEXED map's recipe is their slab_pages.
 * Each page has its own stretch of the map's targets and blob, so a run of pages with those
 * stretches is itself a valid map. That is how an excerpt narrows a table without loading it. */
#ifndef SLAB_MANIFEST_SERIAL_PAGES_H
#define SLAB_MANIFEST_SERIAL_PAGES_H

#include "manifest/manifest.h"

typedef struct slab_page {
    uint64_t first_cell;
    uint64_t offset; /* in the index file */
    uint64_t checksum;
    uint64_t blob_start; /* this and the next count from those of the recipe's first page */
    uint32_t target_start;
    uint32_t size;
} slab_page;

static inline size_t slab_page_count(const slab_map *map)
{
    return map->loader_args_size / sizeof(slab_page);
}

static inline slab_page slab_page_at(const slab_map *map, size_t index)
{
    slab_page page;
    memcpy(&page, map->loader_args + index * sizeof page, sizeof page);
    return page;
}

/* Copies chosen entries of a map with just the targets and blob bytes they use. Zero-initialise. */
typedef struct slab_subtable {
    slab_buf entries; /* slab_entry */
    slab_buf targets; /* slab_source */
    slab_buf blob;
    slab_dict renumbered;
} slab_subtable;

/* Cells must rise from call to call. */
SLAB_CHECK slab_status slab_subtable_add(slab_subtable *table, const slab_map *from,
                                         slab_entry entry, slab_error *err);
/* Makes a TABLE map of copies in `arena`. */
SLAB_CHECK slab_status slab_subtable_map(const slab_subtable *table, slab_arena *arena,
                                         slab_map *out, slab_error *err);
void slab_subtable_release(slab_subtable *table);

/* A table cut into pages. Zero-initialise. */
typedef struct slab_paged {
    slab_buf bytes;
    slab_buf pages; /* slab_page, with offsets into `bytes` */
    slab_buf targets;
    slab_buf blob;
} slab_paged;

SLAB_CHECK slab_status slab_pages_encode(const slab_map *map, const slab_entry *entries,
                                         size_t count, slab_paged *out, slab_error *err);
void slab_paged_release(slab_paged *paged);

/* Where the pages of an INDEXED map lie; false if its recipe makes no sense. */
SLAB_CHECK bool slab_pages_span(const slab_map *map, uint64_t *offset, uint64_t *size);
/* Verifies and decodes the bytes of that span. Free `*entries` with slab_free. */
SLAB_CHECK slab_status slab_pages_decode(const slab_map *map, const uint8_t *bytes,
                                         slab_entry **entries, size_t *count, slab_error *err);
/* Drops the pages that hold none of the cells from `first` to `last`. */
SLAB_CHECK slab_status slab_pages_narrow(slab_map *map, uint64_t first, uint64_t last,
                                         slab_error *err);

#endif
