/* B-trees, versions 1 and 2. All nodes of a level are fetched together. Each node must be one level
 * below its parent, so a cycle cannot be followed. */
#include "format/hdf5/structures.h"

#include "base/mem.h"

#define WHAT "B-tree node"
#define V2_NODE_OVERHEAD 10 /* signature, version, kind and checksum */
#define V2_MAX_DEPTH 32

typedef struct tree_walk {
    h5_file *file;
    h5_tree_kind kind;
    h5_record_fn visit;
    void *arg;
    int level; /* of the nodes being visited, 0 for leaves; negative until it is known */
    h5_blocks below;
    size_t record_size;
    /* Version 1: */
    size_t key_size;
    uint64_t node_size;
    /* Version 2: */
    uint64_t records_left;
    int count_size;
    struct {
        uint64_t capacity;
        size_t pointer_size;
    } levels[V2_MAX_DEPTH + 1];
} tree_walk;

/* Visits the nodes in `below`, then those that they add to it, and so on. */
static slab_status descend(tree_walk *walk, slab_status rc, h5_block_fn visit_node)
{
    while (rc == SLAB_OK && walk->below.count) {
        h5_blocks level = walk->below;
        walk->below = (h5_blocks){0};
        rc = slab_h5_blocks_visit(walk->file, &level, visit_node, walk);
        slab_free(level.items);
        walk->level--;
    }
    slab_free(walk->below.items);
    return rc;
}

static slab_status add_node1(tree_walk *walk, uint64_t address)
{
    uint64_t size = SLAB_MIN(walk->node_size, slab_h5_bytes_after(walk->file, address));
    return slab_h5_blocks_add(walk->file, &walk->below, (h5_block){address, size, 0}, WHAT);
}

static slab_status visit_node1(void *arg, const h5_block *node, slab_cursor bytes)
{
    tree_walk *walk = arg;
    h5_file *file = walk->file;
    SLAB_TRY(slab_h5_signature(file, &bytes, "TREE", WHAT, node->address));
    unsigned kind = h5_byte(&bytes);
    int level = h5_byte(&bytes);
    uint64_t count = slab_cursor_le(&bytes, 2);
    h5_skip(&bytes, 2U * file->geometry.address_size); /* siblings */
    if (walk->level < 0) walk->level = level;
    if (level != walk->level) {
        return h5_damaged(file, WHAT, node->address, "is at the wrong level, as in a cycle");
    }
    if (kind != walk->kind || bytes.failed ||
        count * walk->record_size > slab_cursor_left(&bytes)) {
        return h5_damaged(file, WHAT, node->address, "is malformed");
    }
    for (uint64_t i = 0; i < count; i++) {
        slab_cursor record = h5_slice(&bytes, walk->record_size);
        if (level == 0) {
            SLAB_TRY(walk->visit(walk->arg, record));
        } else {
            h5_skip(&record, walk->key_size);
            SLAB_TRY(add_node1(walk, h5_address(file, &record)));
        }
    }
    return SLAB_OK;
}

slab_status slab_h5_btree1(h5_file *file, uint64_t address, h5_tree_kind kind, size_t key_size,
                           h5_record_fn visit, void *arg)
{
    const h5_geometry *geometry = &file->geometry;
    tree_walk walk = {.file = file, .kind = kind, .visit = visit, .arg = arg, .level = -1};
    uint64_t k = kind == H5_TREE1_GROUP ? geometry->group_k : geometry->chunk_k;
    walk.key_size = key_size;
    walk.record_size = key_size + geometry->address_size;
    walk.node_size = 8 + 2U * geometry->address_size + 2 * k * walk.record_size;
    return descend(&walk, add_node1(&walk, address), visit_node1);
}

/* Nodes do not hold their count of records: it comes from the parent, and is kept as the tag. */
static slab_status add_node2(tree_walk *walk, int level, uint64_t address, uint64_t count)
{
    if (count > walk->levels[level].capacity || count > walk->records_left) {
        return h5_damaged(walk->file, WHAT, address, "has more records than it can");
    }
    walk->records_left -= count;
    uint64_t size = V2_NODE_OVERHEAD + count * walk->record_size +
                    (count + 1) * walk->levels[level].pointer_size;
    return slab_h5_blocks_add(walk->file, &walk->below, (h5_block){address, size, count}, WHAT);
}

static slab_status visit_node2(void *arg, const h5_block *node, slab_cursor bytes)
{
    tree_walk *walk = arg;
    h5_file *file = walk->file;
    SLAB_TRY(slab_h5_verify(file, &bytes, walk->level ? "BTIN" : "BTLF", WHAT, node->address));
    if (h5_byte(&bytes) != 0 || h5_byte(&bytes) != walk->kind) {
        return h5_damaged(file, WHAT, node->address, "is malformed");
    }
    for (uint64_t i = 0; i < node->tag; i++) {
        SLAB_TRY(walk->visit(walk->arg, h5_slice(&bytes, walk->record_size)));
    }
    for (uint64_t i = 0; walk->level > 0 && i <= node->tag; i++) {
        slab_cursor pointer = h5_slice(&bytes, walk->levels[walk->level].pointer_size);
        uint64_t address = h5_address(file, &pointer);
        uint64_t count = slab_cursor_le(&pointer, walk->count_size);
        SLAB_TRY(add_node2(walk, walk->level - 1, address, count));
    }
    return SLAB_OK;
}

/* The width of a pointer's counts follows from how many records could lie below it. */
static bool size_levels(tree_walk *walk, uint64_t node_size)
{
    if (walk->level > V2_MAX_DEPTH || !walk->record_size || node_size < V2_NODE_OVERHEAD) {
        return false;
    }
    uint64_t room = node_size - V2_NODE_OVERHEAD;
    uint64_t subtree = walk->levels[0].capacity = room / walk->record_size;
    walk->count_size = h5_width_for(subtree);
    for (int level = 1; level <= walk->level; level++) {
        size_t pointer = (size_t)walk->file->geometry.address_size + walk->count_size +
                         (level > 1 ? h5_width_for(subtree) : 0);
        if (room < pointer) return false;
        uint64_t capacity = (room - pointer) / (walk->record_size + pointer);
        walk->levels[level].pointer_size = pointer;
        walk->levels[level].capacity = capacity;
        if (!slab_mul(subtree, capacity + 1, &subtree) || !slab_add(subtree, capacity, &subtree)) {
            return false;
        }
    }
    return true;
}

slab_status slab_h5_btree2(h5_file *file, uint64_t address, h5_tree_kind kind, h5_record_fn visit,
                           void *arg)
{
    const char *what = "B-tree header";
    size_t size = 22U + file->geometry.address_size + file->geometry.length_size;
    slab_cursor bytes;
    SLAB_TRY(slab_h5_read_verified(file, address, size, "BTHD", what, &bytes));
    tree_walk walk = {.file = file, .kind = kind, .visit = visit, .arg = arg};
    bool expected = h5_byte(&bytes) == 0 && h5_byte(&bytes) == kind;
    uint64_t node_size = slab_cursor_le(&bytes, 4);
    walk.record_size = slab_cursor_le(&bytes, 2);
    walk.level = (int)slab_cursor_le(&bytes, 2);
    h5_skip(&bytes, 2); /* when to split and merge */
    uint64_t root = h5_address(file, &bytes);
    uint64_t count = slab_cursor_le(&bytes, 2);
    walk.records_left = h5_length(file, &bytes);
    if (!expected || !size_levels(&walk, node_size)) {
        return h5_damaged(file, what, address, "is malformed");
    }
    if (root != H5_UNDEFINED) {
        SLAB_TRY(descend(&walk, add_node2(&walk, walk.level, root, count), visit_node2));
    }
    return walk.records_left ? h5_damaged(file, what, address, "counts records that are missing")
                             : SLAB_OK;
}
