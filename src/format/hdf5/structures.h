/* The containers that HDF5 keeps its metadata in: B-trees, heaps and object headers. */
#ifndef SLAB_FORMAT_HDF5_STRUCTURES_H
#define SLAB_FORMAT_HDF5_STRUCTURES_H

#include "format/hdf5/file.h"

/* ---- B-trees, walked a level at a time ---- */

typedef enum h5_tree_kind {
    H5_TREE1_GROUP = 0,
    H5_TREE1_CHUNKS = 1,
    H5_TREE2_HUGE_OBJECTS = 1,
    H5_TREE2_LINK_NAMES = 5,
    H5_TREE2_ATTRIBUTE_NAMES = 8,
    H5_TREE2_CHUNKS = 10,
    H5_TREE2_FILTERED_CHUNKS = 11
} h5_tree_kind;

/* `record` lasts until it returns. */
typedef slab_status (*h5_record_fn)(void *arg, slab_cursor record);

/* Visits the leaves' entries in key order. A record is a key and then the address it leads to. */
SLAB_CHECK slab_status slab_h5_btree1(h5_file *file, uint64_t address, h5_tree_kind kind,
                                      size_t key_size, h5_record_fn visit, void *arg);
/* Visits every record, those of inner nodes first. */
SLAB_CHECK slab_status slab_h5_btree2(h5_file *file, uint64_t address, h5_tree_kind kind,
                                      h5_record_fn visit, void *arg);

/* ---- Heaps. What they hand out lasts as long as the file. ---- */

SLAB_CHECK slab_status slab_h5_fractal_object(h5_file *file, uint64_t heap_address, slab_cursor id,
                                              slab_cursor *out);

/* The stored size of a variable-length element: a count, a collection's address and an index. */
static inline uint32_t h5_heap_id_size(const h5_file *file)
{
    return 8U + file->geometry.address_size;
}

/* The contents of the variable-length element `id`, whose items have `item_size` bytes. */
SLAB_CHECK slab_status slab_h5_global_object(h5_file *file, const uint8_t *id, size_t item_size,
                                             slab_cursor *out);
/* The same for a string, which is cut at its first NUL. */
SLAB_CHECK slab_status slab_h5_global_string(h5_file *file, const uint8_t *id, slab_cursor *out);

/* ---- Object headers ---- */

typedef enum h5_message_type {
    H5_MESSAGE_NIL = 0,
    H5_MESSAGE_DATASPACE = 1,
    H5_MESSAGE_LINK_INFO = 2,
    H5_MESSAGE_DATATYPE = 3,
    H5_MESSAGE_OLD_FILL = 4,
    H5_MESSAGE_FILL = 5,
    H5_MESSAGE_LINK = 6,
    H5_MESSAGE_EXTERNAL_FILES = 7,
    H5_MESSAGE_LAYOUT = 8,
    H5_MESSAGE_FILTERS = 11,
    H5_MESSAGE_ATTRIBUTE = 12,
    H5_MESSAGE_SHARED_TABLE = 15,
    H5_MESSAGE_CONTINUATION = 16,
    H5_MESSAGE_SYMBOL_TABLE = 17,
    H5_MESSAGE_BTREE_K = 19,
    H5_MESSAGE_DRIVER = 20,
    H5_MESSAGE_ATTRIBUTE_INFO = 21,
    H5_MESSAGE_CACHE_IMAGE = 24,
    H5_MESSAGE_LAST_KNOWN = 24
} h5_message_type;

/* A message's flag: its bytes say where the real ones are. */
#define H5_MESSAGE_IS_SHARED 0x02

typedef struct h5_message {
    struct h5_message *next;
    uint16_t type;
    uint16_t order; /* of an attribute's creation; 0 if that is not tracked */
    bool shared;
    slab_cursor bytes;
} h5_message;

/* The messages of the object at `address`, in stored order. */
SLAB_CHECK slab_status slab_h5_header(h5_file *file, uint64_t address, const h5_message **out);
/* NULL if there is none. */
const h5_message *slab_h5_find(const h5_message *header, h5_message_type type);
/* The bytes of a message, wherever they are shared from. */
SLAB_CHECK slab_status slab_h5_message_bytes(h5_file *file, const h5_message *message,
                                             slab_cursor *out);
/* Replaces a pointer to a shared message with the message. */
SLAB_CHECK slab_status slab_h5_unshare(h5_file *file, h5_message_type type, slab_cursor *bytes);
/* The message that `id` names in the file's heaps of shared messages. */
SLAB_CHECK slab_status slab_h5_shared_message(h5_file *file, h5_message_type type, slab_cursor id,
                                              slab_cursor *out);

#endif
