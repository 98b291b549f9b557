/* The keys of Zarr chunks, and the numbers of cells. */
#ifndef SLAB_MANIFEST_CHUNK_KEY_H
#define SLAB_MANIFEST_CHUNK_KEY_H

#include "manifest/manifest.h"

/* Appends a Zarr cell's key, relative to its array. */
void slab_chunk_key_append(const slab_layout *layout, const int64_t *cell, slab_buf *out);
/* Appends the url that the keys of a KEYS map go after, with its slash. */
void slab_chunk_key_prefix(const slab_part *part, slab_buf *out);

/* A cell's number, in C order over the grid that covers the part's extent, and the reverse. */
uint64_t slab_chunk_key_number(const slab_part *part, const int64_t *cell);
void slab_chunk_key_cell(const slab_part *part, uint64_t number, int64_t *cell);

#endif
