/* The names and documents of a Zarr store. */
#ifndef SLAB_RECHUNK_METADATA_H
#define SLAB_RECHUNK_METADATA_H

#include "rechunk/output.h"

typedef struct slab_documents {
    struct slab_document {
        char *key;
        slab_buf text;
    } *items;
    size_t count;
    size_t capacity;
    /* Those before this one belong to arrays and inner groups. The store opens by the rest, which
     * go last and in their order. */
    size_t first_of_root;
} slab_documents;

/* All the metadata of the result, consolidated too. Release `out` after a failure as well. */
SLAB_CHECK slab_status slab_documents_make(const slab_outputs *outputs, slab_documents *out,
                                           slab_error *err);
void slab_documents_release(slab_documents *documents);

/* Whether the last part of `key` is the name of a Zarr document. */
bool slab_is_document(const char *key);

/* The url under `root` of the chunk or shard that holds the element at `position`; NULL without
 * memory. */
char *slab_object_url_of(const char *root, const slab_output *output, const int64_t *position);

#endif
