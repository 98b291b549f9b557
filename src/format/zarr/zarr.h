/* Zarr, versions 2 and 3.
 *
 * Opening has two steps. The metadata documents are gathered into a tree, from a store, from
 * consolidated metadata or from references. The tree is then turned into groups and variables. */
#ifndef SLAB_FORMAT_ZARR_ZARR_H
#define SLAB_FORMAT_ZARR_ZARR_H

#include "base/json_read.h"
#include "format/format.h"

/* Opens the store at the manifest's `source`. If there is none, the status is SLAB_ERR_NOT_FOUND,
 * or SLAB_ERR_DENIED if the server would not say, and the manifest is left empty. */
SLAB_CHECK slab_status slab_zarr_open(const slab_format_request *request, slab_error *err);

/* While a rechunk swaps a new store for an old one, the root's consolidated metadata has the first
 * as a member, and alone describes the store. Each array's folder then holds the second for as long
 * as its chunks have the keys described. The third is the rechunk's own folder. */
#define SLAB_ZARR_SWAP_MEMBER "hyperslab_swap"
#define SLAB_ZARR_SWAP_FILE ".hyperslab-swap"
#define SLAB_ZARR_WORK_FOLDER ".hyperslab-work"
/* While an append lengthens the arrays, consolidated metadata has this member and is ahead of them.
 */
#define SLAB_ZARR_APPEND_MEMBER "hyperslab_append"

typedef enum slab_zarr_doc {
    SLAB_ZARR_JSON,
    SLAB_ZARR_METADATA,
    SLAB_ZARR_ARRAY,
    SLAB_ZARR_GROUP,
    SLAB_ZARR_ATTRS,
    SLAB_ZARR_DOC_COUNT
} slab_zarr_doc;

/* "zarr.json", ".zmetadata" and so on. */
extern const char *const slab_zarr_doc_names[SLAB_ZARR_DOC_COUNT];

/* Which document `key` names; SLAB_ZARR_DOC_COUNT if none. */
slab_zarr_doc slab_zarr_doc_of(const char *key, size_t size);

typedef struct slab_zarr_node {
    const char *path; /* "" or "a/b" */
    size_t parent;
    int depth;
    slab_json_token docs[SLAB_ZARR_DOC_COUNT];
} slab_zarr_node;

/* Zero-initialise. */
typedef struct slab_zarr_tree {
    slab_arena arena;
    slab_zarr_node *nodes; /* the root first, and parents before children */
    size_t count;
    size_t capacity;
    slab_dict by_path;
} slab_zarr_tree;

/* Finds or adds the node at `path`, and its ancestors. */
SLAB_CHECK slab_status slab_zarr_tree_node(slab_zarr_tree *tree, const char *path, size_t size,
                                           size_t *index, slab_error *err);
/* Checks `text` and moves it into the tree. */
SLAB_CHECK slab_status slab_zarr_tree_put(slab_zarr_tree *tree, size_t node, slab_zarr_doc doc,
                                          slab_buf *text, slab_error *err);
/* The same for the document that `key` names. */
SLAB_CHECK slab_status slab_zarr_tree_put_key(slab_zarr_tree *tree, const char *key, slab_buf *text,
                                              slab_error *err);
/* Adds the documents that a node has consolidated, and tells whether it has. */
SLAB_CHECK slab_status slab_zarr_tree_expand(slab_zarr_tree *tree, size_t node, bool *consolidated,
                                             slab_error *err);
/* Adds the nodes at, above and below `group`, which may be NULL. Each array gets one part, with a
 * KEYS map under `source`. The part and its layout are its own, and may be amended until sealing.
 */
SLAB_CHECK slab_status slab_zarr_tree_build(const slab_zarr_tree *tree, const char *group,
                                            const slab_source *source, slab_manifest *manifest,
                                            slab_error *err);
void slab_zarr_tree_release(slab_zarr_tree *tree);

/* Equal for values that differ only in spelling or in the order of members. `left_out` names a
 * member of the outermost object, or is NULL. `text` is scratch. */
slab_hash slab_zarr_hash(slab_json_token value, const char *left_out, slab_buf *text);

bool slab_zarr_node_is_array(const slab_zarr_node *node);
bool slab_zarr_node_is_group(const slab_zarr_node *node);

#endif
