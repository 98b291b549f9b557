/* The groups and arrays of a Zarr store, as far as they tell its keys from other files. */
#ifndef SLAB_RECHUNK_TARGET_NODES_H
#define SLAB_RECHUNK_TARGET_NODES_H

#include "base/arena.h"
#include "base/bytes.h"
#include "base/hash.h"
#include "rechunk/output.h"

#define SLAB_TARGET_ANY_RANK (-1)

typedef struct slab_target_node {
    const char *path; /* "" for the root */
    bool is_group;
    bool is_link;  /* a symbolic link to a node that is kept elsewhere */
    unsigned keys; /* the slab_output_keys that its chunks may have; 0 unless it is an array */
    int rank;
    /* The rest is known only of a rechunk's own arrays. */
    const int64_t *chunk; /* the shape of a chunk or shard */
    const int64_t *grid;  /* how many there are along each axis */
    const uint64_t *runs; /* of those stored, numbered in C order: a first and a count for each */
    size_t run_count;
} slab_target_node;

/* Zero-initialise. Lookups alone are thread-safe. */
typedef struct slab_target_nodes {
    slab_target_node *items;
    size_t count;
    size_t capacity;
    slab_dict by_path;
    slab_arena arena;
} slab_target_nodes;

/* The node at the first `size` bytes of `path`. Adding makes an empty one if there is none, and
 * moves the others. */
slab_target_node *slab_target_nodes_find(const slab_target_nodes *nodes, const char *path,
                                         size_t size);
SLAB_CHECK slab_status slab_target_nodes_add(slab_target_nodes *nodes, const char *path,
                                             size_t size, slab_target_node **out, slab_error *err);
/* The nodes of a result, its arrays first and in order. They have `keys`, or if that is 0 their
 * own. */
SLAB_CHECK slab_status slab_target_nodes_of(const slab_outputs *outputs, unsigned keys,
                                            slab_target_nodes *out, slab_error *err);
void slab_target_nodes_release(slab_target_nodes *nodes);

void slab_target_nodes_encode(const slab_target_nodes *nodes, slab_buf *out);
SLAB_CHECK slab_status slab_target_nodes_decode(slab_cursor *from, slab_target_nodes *out,
                                                slab_error *err);

/* A name, within an array's folder, that has the form of a chunk's. */
typedef struct slab_target_chunk_name {
    unsigned keys; /* the slab_output_keys that it fits; 0 if it is no such name */
    int rank;
    int64_t position[SLAB_MAX_RANK];
} slab_target_chunk_name;

void slab_target_chunk_name_parse(const char *name, slab_target_chunk_name *out);
bool slab_target_chunk_name_fits(const slab_target_chunk_name *name, const slab_target_node *array);

/* The innermost array whose folder holds `key`, and the rest of the key as a name; else NULL. */
const slab_target_node *slab_target_nodes_array_of(const slab_target_nodes *nodes, const char *key,
                                                   slab_target_chunk_name *name);
bool slab_target_nodes_have_chunk(const slab_target_nodes *nodes, const char *key);
bool slab_target_nodes_have_document(const slab_target_nodes *nodes, const char *key);
/* Whether `key` is a chunk, document or link of theirs. */
bool slab_target_nodes_have(const slab_target_nodes *nodes, const char *key);
/* Whether `key` lies in one of the arrays and cannot be anything but a chunk, of any encoding: what
 * a writer that was killed leaves behind. */
bool slab_target_nodes_have_stray(const slab_target_nodes *nodes, const char *key);

/* The length of the folder that `size` bytes of `key` lie in; 0 for the root. */
size_t slab_target_folder_length(const char *key, size_t size);

#endif
